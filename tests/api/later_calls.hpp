// Kernels for the families that NVSHMEM added after 3.4.5. Each function returns when its kernel has.
#pragma once

#include <cuda_fp16.h>
#include <nvshmem_host.h>

#include <vector>

#include "tests/api/calls.hpp"

namespace heddle::test {

inline constexpr size_t kQueuedWords = 40;

/// On queue `handle`, sends `src` to `pe` in the first two parts of its `dst`, the second with a signal of 3,
/// and gets that PE's `src` into the third part of its own. Then it copies the first word of that PE's `src`
/// to the word after the parts there, and adds 4 to the signal.
void use_queue(Scope scope, int* dst, const int* src, uint64_t* signal, int pe, int handle);

/// Each thread of a group puts one word of each round's message to the next PE. The group fences or is quiet,
/// and its last thread sends a flag. Gives how many words the receivers' flags came before.
uint32_t words_behind_their_flag(Scope scope, bool by_quiet, int* inbox, int* flags);

/// Each of `threads` adds 1 to PE 0's three totals. Gives what they saw of the double before.
std::vector<double> add_floats(__half* in_half, float* in_float, double* in_double, uint32_t threads);

/// What a series of calls gives, on the host or in a thread: set 1.5, swap 4, add 0.25, fetch-add -8, fetch.
std::vector<float> run_half_script(Scope scope, __half* word, int pe);

/// The results of a series of calls on regions, on the host or in each thread of two blocks. Each block
/// leaves a region open.
std::vector<std::vector<int>> run_region_script(Scope scope);

/// Each PE sends `count` words from lent shared memory to its part of PE 0's `inbox`, under a counted signal
/// that stood at `start`. PE 0 waits for all, and copies them to `seen`. Gives the statuses of some bad calls
/// and then of the good one.
std::vector<int> send_counted(int* inbox, int* seen, uint32_t count, uint64_t* counter, uint64_t start);

enum class Named : uint8_t { automatic, stores, engine, network };
struct Statuses {
  int capability, put, get, put_signal, signal, order;
  int bad_pe, bad_address, bad_operator;
};
/// Moves data as `use_queue` does, but for the last word, by a transport that it names.
Statuses use_transport(Named transport, int* dst, const int* src, uint64_t* signal, int pe);

/// Counts the grid's blocks in its only argument, an `int*`. `cooperative`: after a grid barrier.
const void* counting_kernel(bool cooperative);

}  // namespace heddle::test
