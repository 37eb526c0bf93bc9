#include "emulator/machine/instructions/held_stores.hpp"

#include <atomic>
#include <bit>

#include "emulator/execution.hpp"

namespace heddle::emulator::machine {
namespace {

/// A pass in which the block only polled counts this many times one in which it worked.
constexpr int kIdleWeight = 16;

uint64_t bits_of_bytes(unsigned mask) {
  uint64_t bits = 0;
  for (unsigned byte = 0; byte < 8; ++byte) bits |= (mask >> byte & 1) != 0 ? uint64_t{0xff} << 8 * byte : 0;
  return bits;
}

void write_masked(char* address, uint64_t value, unsigned mask) {
  auto* word = reinterpret_cast<uint64_t*>(address);
  const uint64_t bits = bits_of_bytes(mask);
  uint64_t seen = __atomic_load_n(word, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(word, &seen, (seen & ~bits) | (value & bits), true, __ATOMIC_RELEASE,
                                      __ATOMIC_RELAXED)) {
  }
}

}  // namespace

// The host's order is made the strongest that costs nothing on x86: all reordering is the model's own.
uint64_t read_word(const char* address, size_t bytes) {
  if (bytes == 8) return __atomic_load_n(reinterpret_cast<const uint64_t*>(address), __ATOMIC_ACQUIRE);
  if (bytes == 4) return __atomic_load_n(reinterpret_cast<const uint32_t*>(address), __ATOMIC_ACQUIRE);
  if (bytes == 2) return __atomic_load_n(reinterpret_cast<const uint16_t*>(address), __ATOMIC_ACQUIRE);
  return __atomic_load_n(reinterpret_cast<const uint8_t*>(address), __ATOMIC_ACQUIRE);
}

void write_word(char* address, uint64_t value, size_t bytes) {
  if (bytes == 8) {
    __atomic_store_n(reinterpret_cast<uint64_t*>(address), value, __ATOMIC_RELEASE);
  } else if (bytes == 4) {
    __atomic_store_n(reinterpret_cast<uint32_t*>(address), static_cast<uint32_t>(value), __ATOMIC_RELEASE);
  } else if (bytes == 2) {
    __atomic_store_n(reinterpret_cast<uint16_t*>(address), static_cast<uint16_t>(value), __ATOMIC_RELEASE);
  } else {
    __atomic_store_n(reinterpret_cast<uint8_t*>(address), static_cast<uint8_t>(value), __ATOMIC_RELEASE);
  }
}

void HeldStores::store(char* address, uint64_t value, size_t bytes, bool strong) {
  Entry& entry = entry_for(address);
  const bool at_once = strong && !dice_.one_in(4);
  if (entry.word == word_of(address) && (entry.reduces || at_once)) land(entry);
  if (at_once || (entry.word != nullptr && entry.word != word_of(address))) {
    write_word(address, value, bytes);
  } else {
    hold(entry, address, value, bytes, strong);
  }
}

void HeldStores::reduce(char* address, uint64_t operand, size_t bytes, Arithmetic arithmetic) {
  settle(address);
  Entry& entry = entry_for(address);
  if (entry.word != nullptr || !dice_.one_in(4)) {
    reduce_in_memory(address, operand, bytes, arithmetic);
    return;
  }
  hold(entry, address, operand, bytes, true);
  entry.reduces = true;
  entry.arithmetic = arithmetic;
}

void HeldStores::hold(Entry& entry, char* address, uint64_t value, size_t bytes, bool strong) {
  if (entry.word == nullptr) {
    entry.word = word_of(address);
    entry.mask = 0;
    entry.reduces = false;
    ++held_;
  }
  const auto first = static_cast<unsigned>(address - entry.word);
  const uint64_t bits = ~uint64_t{0} >> (64 - 8 * bytes) << 8 * first;
  entry.value = (entry.value & ~bits) | (value << 8 * first & bits);
  entry.mask |= static_cast<uint8_t>(((1U << bytes) - 1) << first);

  bool& listed = strong ? entry.in_strong : entry.in_weak;
  if (listed) return;
  if (!strong && weak_.empty())
    patience_ = kIdleWeight * static_cast<int>(2 + dice_.below(2U << dice_.below(5)));
  listed = true;
  (strong ? strong_ : weak_).push_back(&entry);
}

void HeldStores::land(Entry& entry) {
  if (entry.reduces) {
    const int first = std::countr_zero(entry.mask);
    reduce_in_memory(entry.word + first, entry.value >> 8 * first, entry.mask == 0xff ? 8 : 4,
                     entry.arithmetic);
  } else if (entry.mask == 0xff) {
    write_word(entry.word, entry.value, 8);
  } else {
    write_masked(entry.word, entry.value, entry.mask);
  }
  entry.word = nullptr;
  --held_;
}

void HeldStores::land_all(std::vector<Entry*>& list, bool Entry::* listed) {
  if (list.empty()) return;
  // Latest first, so that not even a reader that runs meanwhile can count on the order of issue.
  for (; !list.empty(); list.pop_back()) {
    Entry& entry = *list.back();
    if (entry.word != nullptr) land(entry);
    entry.*listed = false;
  }
  note_progress();
}

void HeldStores::settle(const char* address, size_t bytes) {
  if (held_ == 0) return;
  if (bytes / 8 <= weak_.size() + strong_.size()) {
    for (size_t at = 0; at < bytes; at += 8) settle(address + at);
    return;
  }
  for (const std::vector<Entry*>* list : {&weak_, &strong_}) {
    for (Entry* entry : *list) {
      if (entry->word >= address && entry->word < address + bytes) land(*entry);
    }
  }
}

void HeldStores::release() {
  land_all(strong_, &Entry::in_strong);
  land_all(weak_, &Entry::in_weak);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void HeldStores::age(bool idle) {
  if (!strong_.empty() && !dice_.one_in(idle ? 4 : 2)) land_all(strong_, &Entry::in_strong);
  if (weak_.empty()) return;
  patience_ -= idle ? kIdleWeight : 1;
  if (patience_ <= 0) land_all(weak_, &Entry::in_weak);
}

}  // namespace heddle::emulator::machine
