#include <heddle/nvshmem.h>

#include "tests/api/calls.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/launch.hpp"
#include "tests/support/skew.cuh"

namespace heddle::test {
namespace {

__global__ void draw(uint64_t* counter, uint64_t* tickets) {
  tickets[threadIdx.x] = threadIdx.x % 2 == 0 ? nvshmem_uint64_atomic_fetch_inc(counter, 0)
                                              : nvshmem_uint64_atomic_fetch_add(counter, 1, 0);
}

__global__ void add_locked(int* lock, int* total, int rounds) {
  const int keeper = nvshmem_n_pes() - 1;
  for (int round = 0; round < rounds; ++round) {
    while (nvshmem_int_atomic_compare_swap(lock, 0, 1, keeper) != 0) {
    }
    int value = 0;
    nvshmem_int_get(&value, total, 1, 0);
    ++value;
    nvshmem_int_put(total, &value, 1, 0);
    nvshmem_quiet();
    nvshmem_int_atomic_set(lock, 0, keeper);
  }
}

// words_test.cpp holds what each step must give. A fence orders the steps that return nothing.
// clang-format off
#define VALUE_STEPS(t, T) {                                                                     \
  T* w = static_cast<T*>(word);                                                                 \
  nvshmem_##t##_p(w, T(100), pe); nvshmem_quiet();                                              \
  nvshmem_##t##_p(w + 1, T(77), pe); nvshmem_quiet();                                           \
  *out++ = static_cast<int64_t>(static_cast<float>(nvshmem_##t##_g(w, pe)));                    \
  *out++ = static_cast<int64_t>(static_cast<float>(nvshmem_##t##_g(w + 1, pe))); }
#define EXCHANGE_STEPS(t, T) {                                                                  \
  T* w = static_cast<T*>(word);                                                                 \
  nvshmem_##t##_atomic_set(w, T(-5), pe); nvshmem_fence();                                      \
  *out++ = static_cast<int64_t>(nvshmem_##t##_atomic_swap(w, T(12), pe));                       \
  *out++ = static_cast<int64_t>(nvshmem_##t##_atomic_fetch(w, pe)); }
#define INTEGER_STEPS(t, T) EXCHANGE_STEPS(t, T) {                                              \
  T* w = static_cast<T*>(word);                                                                 \
  nvshmem_##t##_atomic_inc(w, pe); nvshmem_##t##_atomic_add(w, T(-20), pe); nvshmem_fence();    \
  *out++ = nvshmem_##t##_atomic_fetch_inc(w, pe);                                               \
  *out++ = nvshmem_##t##_atomic_fetch_add(w, T(16), pe);                                        \
  *out++ = nvshmem_##t##_atomic_compare_swap(w, T(11), T(99), pe);                              \
  *out++ = nvshmem_##t##_atomic_compare_swap(w, T(10), T(0x5c), pe);                            \
  nvshmem_##t##_atomic_and(w, T(0x3f), pe); nvshmem_fence();                                    \
  nvshmem_##t##_atomic_or(w, T(0x06), pe); nvshmem_fence();                                     \
  nvshmem_##t##_atomic_xor(w, T(0x30), pe); nvshmem_fence();                                    \
  *out++ = nvshmem_##t##_atomic_fetch_and(w, T(0x1b), pe);                                      \
  *out++ = nvshmem_##t##_atomic_fetch_or(w, T(0x43), pe);                                       \
  *out++ = nvshmem_##t##_atomic_fetch_xor(w, T(0x0f), pe);                                      \
  *out++ = nvshmem_##t##_atomic_fetch(w, pe); }

__host__ __device__ int64_t* word_script(void* word, int pe, int64_t* out) {
  VALUE_STEPS(int8, int8_t) VALUE_STEPS(half, __half) VALUE_STEPS(float, float) VALUE_STEPS(size, size_t)
  EXCHANGE_STEPS(float, float) EXCHANGE_STEPS(double, double)
  INTEGER_STEPS(int32, int32_t) INTEGER_STEPS(int64, int64_t)
  return out;
}
// clang-format on

constexpr size_t kMostResults = 64;

__global__ void run_script(void* word, int pe, int64_t* out) {
  out[kMostResults - 1] = word_script(word, pe, out) - out;
}

#define JUDGE_SET(t, suffix, wanted)                                                                   \
  v->all = nvshmem_##t##_test_all##suffix(variables, kWatched, status, compare, wanted);               \
  v->any = nvshmem_##t##_test_any##suffix(variables, kWatched, status, compare, wanted);               \
  v->some = nvshmem_##t##_test_some##suffix(variables, kWatched, v->indices, status, compare, wanted); \
  if (v->all != 0) nvshmem_##t##_wait_until_all##suffix(variables, kWatched, status, compare, wanted); \
  if (v->all == 0 && v->some == 0) return;                                                             \
  v->waited_any = nvshmem_##t##_wait_until_any##suffix(variables, kWatched, status, compare, wanted);  \
  v->waited_some =                                                                                     \
      nvshmem_##t##_wait_until_some##suffix(variables, kWatched, v->indices, status, compare, wanted);
#define JUDGE(t, T)                                                                                \
  __global__ void judge_kernel(T* variables, const int* status, int compare, T* wanted, bool each, \
                               Verdict* v) {                                                       \
    v->waited_any = SIZE_MAX;                                                                      \
    v->waited_some = 0;                                                                            \
    v->first = nvshmem_##t##_test(variables, compare, wanted[0]);                                  \
    if (v->first != 0) nvshmem_##t##_wait_until(variables, compare, wanted[0]);                    \
    if (each) {                                                                                    \
      JUDGE_SET(t, _vector, wanted)                                                                \
    } else {                                                                                       \
      JUDGE_SET(t, , wanted[0])                                                                    \
    }                                                                                              \
  }
JUDGE(short, short)
JUDGE(uint64, uint64_t)

__global__ void flags_and_data(int* flags, int* data, size_t* indices, uint32_t* missing) {
  const int me = nvshmem_my_pe();
  if (me != 0) {
    delay(static_cast<uint32_t>(me) * 500);
    nvshmem_int_p(data + me, me, 0);
    nvshmem_fence();
    nvshmem_int_p(flags + me, 1, 0);
    return;
  }
  const auto others = static_cast<size_t>(nvshmem_n_pes() - 1);
  const auto expect = [&](size_t other) {
    *missing += data[other + 1] != static_cast<int>(other + 1) ? 1 : 0;
  };
  if (others == 0) return;
  expect(nvshmem_int_wait_until_any(flags + 1, others, nullptr, NVSHMEM_CMP_NE, 0));
  const size_t some = nvshmem_int_wait_until_some(flags + 1, others, indices, nullptr, NVSHMEM_CMP_GT, 0);
  for (size_t i = 0; i < some; ++i) expect(indices[i]);
  nvshmem_int_wait_until_all(flags + 1, others, nullptr, NVSHMEM_CMP_EQ, 1);
  for (size_t i = 0; i < others; ++i) expect(i);
}

__global__ void wait_for_one(uint64_t* signal) {
  nvshmemx_signal_op(signal + 1, 1, NVSHMEM_SIGNAL_SET, nvshmem_my_pe());
  nvshmem_signal_wait_until(signal, NVSHMEM_CMP_EQ, 1);
}

}  // namespace

std::vector<uint64_t> draw_tickets(uint64_t* counter, uint32_t threads) {
  const Buffer<uint64_t> tickets(Memory::local, threads);
  run({.threads = threads}, draw, counter, tickets.data());
  return tickets.read();
}

void add_under_lock(int* lock, int* total, int rounds) { run({}, add_locked, lock, total, rounds); }

std::vector<int64_t> run_word_script(Scope scope, void* word, int pe) {
  std::vector<int64_t> results(kMostResults);
  if (scope == Scope::host) {
    results.back() = word_script(word, pe, results.data()) - results.data();
  } else {
    const Buffer<int64_t> out(Memory::local, kMostResults);
    run({}, run_script, word, pe, out.data());
    results = out.read();
  }
  results.resize(static_cast<size_t>(results.back()));
  return results;
}

template <class T>
Verdict judge(T* variables, const int* status, int compare, T* wanted, bool each) {
  const Buffer<Verdict> verdict(Memory::local, 1);
  void (*kernel)(T*, const int*, int, T*, bool, Verdict*) = judge_kernel;
  run({}, kernel, variables, status, compare, wanted, each, verdict.data());
  return verdict.read()[0];
}
template Verdict judge(short*, const int*, int, short*, bool);
template Verdict judge(uint64_t*, const int*, int, uint64_t*, bool);

uint32_t missing_behind_flags(int* flags, int* data) {
  const Buffer<size_t> indices(Memory::local, static_cast<size_t>(nvshmem_n_pes()));
  const Buffer<uint32_t> missing(Memory::local, 1);
  missing.write({0});
  run({}, flags_and_data, flags, data, indices.data(), missing.data());
  return missing.read()[0];
}

void start_waiting_kernel(uint64_t* signal, cudaStream_t stream) {
  launch({.stream = stream}, wait_for_one, signal);
  // A plain copy, so that no call of the library is made before the kernel runs.
  for (uint64_t running = 0; running == 0; sleep_for_microseconds(100))
    download(&running, signal + 1, sizeof running);
}

}  // namespace heddle::test
