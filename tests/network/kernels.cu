#include <heddle/channel/channel.cuh>
#include <heddle/collectives/reduce.cuh>
#include <heddle/collectives/tiles.cuh>
#include <heddle/rma/rma.cuh>

#include "tests/network/kernels.hpp"
#include "tests/support/launch.hpp"
#include "tests/support/skew.cuh"

namespace heddle::test {
namespace {

constexpr uint32_t kBlockThreads = 256;

__global__ void put_words_kernel(uint32_t* dst, int pe) {
  const uint32_t i = Grid().rank();
  put_value(dst + i, i + 1, pe);
}

__global__ void put_kernel(char* dst, const char* src, size_t bytes, int times, int pe) {
  for (int i = 0; i < times; ++i) put(Block{}, dst, src, bytes, pe);
  if (Block::rank() == 0) quiet();
}

__global__ void put_signal_kernel(char* dst, const char* src, size_t bytes, Signal signal, int pe) {
  put_signal(Block{}, dst, src, bytes, signal, pe);
}

__global__ void signalled_puts_kernel(char* dst, const char* src, size_t bytes, uint64_t* signal, int times,
                                      int pe) {
  for (int i = 1; i <= times; ++i) put_signal(Block{}, dst, src, bytes, Signal::set(signal, i), pe);
  if (Block::rank() == 0) quiet();
}

__global__ void get_kernel(char* dst, const char* src, size_t bytes, int pe) {
  get(Block{}, dst, src, bytes, pe);
}

__global__ void put_get_put_kernel(char* dst, const char* early, char* back, const char* late, size_t bytes,
                                   int pe) {
  put(Block{}, dst, early, bytes, pe);
  fence();
  get(Block{}, back, dst, bytes, pe);
  put(Block{}, dst, early, bytes, pe);
  fence();
  put(Block{}, dst, late, bytes, pe);
}

__global__ void shared_and_stack_kernel(char* dst, int pe) {
  __shared__ char shared[101];
  shared[Block::rank() + 1] = static_cast<char>(Block::rank() + 1);
  put(Block{}, dst, shared + 1, 100, pe);
  char stack[20];
  for (int i = 0; i < 20; ++i) stack[i] = static_cast<char>(101 + i);
  if (Block::rank() == 0) put(Thread{}, dst + 100, stack, 20, pe);
}

__global__ void count_kernel(uint64_t* counter, uint64_t* seen, int pe) {
  seen[Grid().rank()] = atomic_fetch_update<Update::add>(counter, 1, pe);
}

__global__ void busy_member_kernel(uint64_t* passed, int busy) {
  Channel channel(Thread{}, Team::world());
  channel.arrive();
  if (channel.rank() == busy) wait_until(passed, Compare::eq, static_cast<uint64_t>(channel.size() - 1));
  channel.wait();
  if (channel.rank() != busy) send_signal(Signal::add(passed, 1), busy);
}

struct SlowSum {
  uint32_t slow;
  __device__ uint32_t operator()(uint32_t a, uint32_t b) const {
    if (Block::rank() == slow) delay(100);
    return a + b;
  }
};

__global__ void slow_sum_kernel(Team team, uint32_t* dst, const uint32_t* src, size_t count, SlowSum op) {
  reduce(Block{}, team, dst, src, count, op, Routes<route::network>{});
}

__global__ void unloaded_kernel() {}

__global__ void await_kernel(uint64_t* signal, uint64_t least) { wait_until(signal, Compare::ge, least); }

__global__ void rally_kernel(Rally rally) {
  const auto receive = [&](uint64_t round) {
    if (Block::rank() == 0) wait_until(rally.signal, Compare::ge, round);
    Block::sync();
    for (size_t i = Block::rank(); i < rally.words; i += Block::size()) {
      if (rally.data[i] != round + i) instr::atomic<instr::Atomic::add>(rally.wrong, uint64_t{1});
    }
  };
  for (uint64_t round = rally.first; round < rally.end; ++round) {
    if (!rally.starts) receive(round);
    for (size_t i = Block::rank(); i < rally.words; i += Block::size()) rally.source[i] = round + i;
    const Signal signal = Signal::set(rally.signal, round);
    if (rally.puts) put_signal(Block{}, rally.data, rally.source, rally.words, signal, rally.partner);
    if (!rally.puts && Block::rank() == 0) send_signal(signal, rally.partner);
    if (rally.starts) receive(round);
  }
}

}  // namespace

void put_words(uint32_t* dst, uint32_t threads, int pe) {
  launch({.blocks = threads / kBlockThreads, .threads = kBlockThreads}, put_words_kernel, dst, pe);
}
void put_bytes(char* dst, const char* src, size_t bytes, int pe, uint32_t threads) {
  launch({.threads = threads}, put_kernel, dst, src, bytes, 1, pe);
}
void put_bytes_and_add(char* dst, const char* src, size_t bytes, uint64_t* signal, uint64_t value, int pe,
                       uint32_t threads) {
  launch({.threads = threads}, put_signal_kernel, dst, src, bytes, Signal::add(signal, value), pe);
}
void get_bytes(char* dst, const char* src, size_t bytes, int pe, uint32_t threads) {
  launch({.threads = threads}, get_kernel, dst, src, bytes, pe);
}
void put_then_get_and_put(char* dst, const char* early, char* back, const char* late, size_t bytes, int pe) {
  launch({.threads = kWarpSize}, put_get_put_kernel, dst, early, back, late, bytes, pe);
}
const abi::State* state_of_kernels() {
#ifdef HEDDLE_EMULATOR
  return &detail::state();
#else
  return nullptr;
#endif
}
void put_from_shared_and_stack(char* dst, int pe) {
  launch({.threads = 100}, shared_and_stack_kernel, dst, pe);
}
void count(uint64_t* counter, uint64_t* seen, uint32_t threads, int pe) {
  launch({.blocks = threads / kBlockThreads, .threads = kBlockThreads}, count_kernel, counter, seen, pe);
}
void pass_a_busy_member(uint64_t* passed, int busy) { launch({}, busy_member_kernel, passed, busy); }
void sum_with_a_slow_thread(int team, uint32_t* dst, const uint32_t* src, size_t count, uint32_t slow) {
  launch({.threads = 3 * kWarpSize}, slow_sum_kernel, Team(team), dst, src, count, SlowSum{slow});
}
void launch_for_the_first_time() { launch({}, unloaded_kernel); }
void await_signal(uint64_t* signal, uint64_t least) { launch({}, await_kernel, signal, least); }
void play(const Rally& rally) {
  launch({.threads = rally.words > kWarpSize ? kBlockThreads : kWarpSize}, rally_kernel, rally);
}
void stream_puts(char* dst, const char* src, size_t bytes, int times, int pe) {
  launch({.threads = 2 * kBlockThreads}, put_kernel, dst, src, bytes, times, pe);
}
void stream_signalled_puts(char* dst, const char* src, size_t bytes, uint64_t* signal, int times, int pe) {
  launch({.threads = kBlockThreads}, signalled_puts_kernel, dst, src, bytes, signal, times, pe);
}

}  // namespace heddle::test
