// The kernels of the network tests. Each function enqueues one on the default stream.
#pragma once

#include <cstddef>
#include <cstdint>
#include <heddle/abi/network.hpp>
#include <heddle/abi/state.hpp>

namespace heddle::test {

/// Thread i of `threads` puts i + 1 into dst[i] on `pe`, a word at a time.
void put_words(uint32_t* dst, uint32_t threads, int pe);
/// One block of `threads` moves the bytes.
void put_bytes(char* dst, const char* src, size_t bytes, int pe, uint32_t threads);
void get_bytes(char* dst, const char* src, size_t bytes, int pe, uint32_t threads);
/// One block of `threads` puts the bytes, and adds `value` to the signal.
void put_bytes_and_add(char* dst, const char* src, size_t bytes, uint64_t* signal, uint64_t value, int pe,
                       uint32_t threads);
/// One block puts `early` to `dst`, gets it into `back`, and then puts `early` and `late`. It never quiets.
void put_then_get_and_put(char* dst, const char* early, char* back, const char* late, size_t bytes, int pe);
/// Puts 100 bytes i + 1 from shared memory, and behind them 20 more from the stack.
void put_from_shared_and_stack(char* dst, int pe);
/// Thread i of `threads` adds 1 to `counter` on `pe` and keeps what it held before in seen[i].
void count(uint64_t* counter, uint64_t* seen, uint32_t threads, int pe);
/// Waits until this PE's `signal` is at least `least`.
void await_signal(uint64_t* signal, uint64_t least);

/// Two PEs, one of which `starts`, bounce `words` of `data` and a signal, in rounds from `first` up to `end`.
/// Each adds the words that arrived with a wrong value to `*wrong`. `source` is local memory.
struct Rally {
  uint64_t* signal;
  uint64_t* data;
  uint64_t* source;
  uint64_t* wrong;
  size_t words;
  uint64_t first;
  uint64_t end;
  int partner;
  bool starts;
  bool puts = true;  ///< or sends the signal alone, which releases nothing
};
void play(const Rally& rally);

/// A barrier of the world in two halves. Between them, PE `busy` waits until all others have passed it, which
/// they count in its `passed`.
void pass_a_busy_member(uint64_t* passed, int busy);

/// A team's sum, by a block whose thread `slow` adds late.
void sum_with_a_slow_thread(int team, uint32_t* dst, const uint32_t* src, size_t count, uint32_t slow);

/// Null on a GPU, since only the emulator's can be read on the host.
const abi::State* state_of_kernels();

/// An empty kernel that nothing else launches, so that CUDA has yet to load it.
void launch_for_the_first_time();

/// `times` puts and then a quiet, by one block.
void stream_puts(char* dst, const char* src, size_t bytes, int times, int pe);
/// The same with a signal behind each put, which is set to their count so far.
void stream_signalled_puts(char* dst, const char* src, size_t bytes, uint64_t* signal, int times, int pe);

}  // namespace heddle::test
