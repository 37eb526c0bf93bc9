// Loads, stores, atomics and fences.
#include <atomic>
#include <cstring>
#include <heddle_emulator/async_hooks.hpp>
#include <heddle_emulator/memory_hooks.hpp>

#include "emulator/machine/instructions/arithmetic.hpp"
#include "emulator/machine/instructions/block.hpp"
#include "emulator/machine/instructions/places.hpp"
#include "emulator/machine/model.hpp"

namespace heddle::emulator {
namespace {

using namespace machine;

// The caller's own address is used wherever nothing is held, so that sanitizers and gdb see it.

template <class Word, size_t kWords = 1>
void load_words(void* value, const char* address, Order order) {
  constexpr size_t kBytes = sizeof(Word) * kWords;
  Block* block = current_block;
  check_aligned("ld", address, kBytes);
  const Place place = place_of("ld", address, block != nullptr ? block->device : -1, false);
  const bool strong = order != Order::weak;
  if (place.remote_device >= 0)
    block->traffic.add(Path::peer, strong, Flow::from_peer, place.remote_device, kBytes);
  if (block != nullptr && strong) block->chains.note_poll();
  if (block != nullptr && (strong || place.remote_device >= 0))
    block->count_load(strong ? Block::kPollWeight : 1);
  for (size_t i = 0; i < kWords; ++i) {
    if (block != nullptr) block->stores.settle(place.canonical + 8 * i);
    const Word word = __atomic_load_n(reinterpret_cast<const Word*>(address) + i, __ATOMIC_ACQUIRE);
    std::memcpy(static_cast<Word*>(value) + i, &word, sizeof word);
  }
}

template <class Word, size_t kWords = 1>
void store_words(char* address, const void* value, Order order) {
  constexpr size_t kBytes = sizeof(Word) * kWords;
  Block* block = current_block;
  check_aligned("st", address, kBytes);
  const Place place = place_of("st", address, block != nullptr ? block->device : -1, true);
  const bool strong = order != Order::weak;
  if (order == Order::release) fence(Fence::release);
  if (place.remote_device >= 0) {
    block->traffic.add(Path::peer, strong, Flow::to_peer, place.remote_device, kBytes);
    block->chains.note_send();
  }
  for (size_t i = 0; i < kWords; ++i) {
    Word word;
    std::memcpy(&word, static_cast<const char*>(value) + 8 * i, sizeof word);
    if (place.remote_device >= 0) {
      block->stores.store(place.canonical + 8 * i, word, sizeof word, strong);
    } else {
      if (block != nullptr) block->stores.settle(place.canonical + 8 * i);
      __atomic_store_n(reinterpret_cast<Word*>(address) + i, word, __ATOMIC_RELEASE);
    }
  }
  if (block != nullptr) note_progress();
}

}  // namespace

void load(void* value, const void* address, size_t bytes, Order order) {
  const auto* from = static_cast<const char*>(address);
  switch (bytes) {
    case 16:
      return load_words<uint64_t, 2>(value, from, order);
    case 8:
      return load_words<uint64_t>(value, from, order);
    case 4:
      return load_words<uint32_t>(value, from, order);
    case 2:
      return load_words<uint16_t>(value, from, order);
    case 1:
      return load_words<uint8_t>(value, from, order);
    default:
      refuse(Trap::instruction, "ld", "there is no access of ", bytes, " bytes");
  }
}

void store(void* address, const void* value, size_t bytes, Order order) {
  auto* to = static_cast<char*>(address);
  switch (bytes) {
    case 16:
      return store_words<uint64_t, 2>(to, value, order);
    case 8:
      return store_words<uint64_t>(to, value, order);
    case 4:
      return store_words<uint32_t>(to, value, order);
    case 2:
      return store_words<uint16_t>(to, value, order);
    case 1:
      return store_words<uint8_t>(to, value, order);
    default:
      refuse(Trap::instruction, "st", "there is no access of ", bytes, " bytes");
  }
}

uint64_t atomic(Atomic op, void* address, size_t bytes, uint64_t value, uint64_t expected) {
  check(bytes == 2 || bytes == 4 || bytes == 8, Trap::instruction, "atom", "there is no atomic of ", bytes,
        " bytes");
  check_aligned("atom", address, bytes);
  Block* block = current_block;
  const Place place = place_of("atom", address, block != nullptr ? block->device : -1, true);
  if (block != nullptr) {
    check(place.remote_device < 0 || place.remote_device == block->device || model().peer_atomics,
          Trap::instruction, "atom", "device ", place.remote_device,
          " has no native atomics with this one, so the update could be lost");
    block->count_poll();
    block->stores.settle(place.canonical);
    if (place.remote_device >= 0) {
      block->traffic.add(Path::peer, true, Flow::to_peer, place.remote_device, bytes);
      block->chains.note_send();
    }
  }
  const uint64_t old = update_in_memory(op, static_cast<char*>(address), bytes, value, expected);
  // An atomic that changes nothing is a poll.
  if (block != nullptr && read_word(static_cast<const char*>(address), bytes) != old) note_progress();
  return old;
}

void fence(Fence kind) {
  const bool releases = kind == Fence::release || kind == Fence::acq_rel;
  if (releases && current_block != nullptr) return current_block->release();
  if (kind == Fence::alias && current_block != nullptr) current_block->chains.note_proxy_fence();
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void end_poll() {
  if (current_block != nullptr) current_block->chains.end_poll();
}

void fence_proxy(Proxy to, Proxy from, Order order) {
  check(to == Proxy::fabric || from == Proxy::fabric, Trap::instruction, "fence.proxy",
        "there is no form generic::generic");
  check(order == Order::acquire || order == Order::release, Trap::instruction, "fence.proxy",
        "the order must be acquire or release");
  if (order == Order::acquire) return fence(Fence::acquire);
  Block& block = running_block();
  block.chains.note_proxy_fence();
  block.stores.release();
}

// Kernels write shared memory through plain pointers, which the model cannot see, so it keeps proxies
// coherent.
void fence_proxy_async(AsyncSpace /*space*/) { std::atomic_thread_fence(std::memory_order_seq_cst); }

}  // namespace heddle::emulator
