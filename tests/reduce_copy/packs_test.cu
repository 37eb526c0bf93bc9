// The public packs, in loops such as a program would write.
#include <cuda_fp8.h>
#include <gtest/gtest.h>
#include <nvshmem_host.h>

#include <cstring>
#include <heddle/packs.cuh>

#include "tests/support/buffers.hpp"
#include "tests/support/data.hpp"
#include "tests/support/launch.hpp"

namespace heddle::test {
namespace {

/// dst = max(a, b). Also tells how the buffers were divided.
template <class T, int N>
__global__ void take_greater(T* dst, const T* a, const T* b, size_t count, Division* told) {
  const Division parts = Pack<T, N>::divide(count, dst, a, b);
  *told = parts;
  for (size_t i = 0; i < parts.packs; ++i) {
    const size_t at = parts.head + i * N;
    Pack<T, N>::load(a + at).combined(Pack<T, N>::load(b + at), Max{}).store(dst + at);
  }
  for (size_t i = 0; i < parts.head + parts.tail; ++i) {
    const size_t at = i < parts.head ? i : i + parts.packs * N;
    Pack<T, 1>::load(a + at).combined(Pack<T, 1>::load(b + at), Max{}).store(dst + at);
  }
}

template <class T, int N>
void expect_any_offsets() {
  Random random(seed());
  const Buffer<Division> told(Memory::local, 1);
  for (int turn = 0; turn < 60; ++turn) {
    const size_t count = 1 + random.below(70);
    const size_t offset = random.below(17);
    const size_t other = turn % 2 == 0 ? offset + N : random.below(17);
    const Buffer<T> dst(Memory::local, count, offset);
    const Buffer<T> a(Memory::local, count, offset);
    const Buffer<T> b(Memory::local, count, other);
    a.write(values<T>(0, count));
    b.write(values<T>(1, count));
    run({}, take_greater<T, N>, dst.data(), a.data(), b.data(), count, told.data());
    const std::vector<T> found = dst.read();
    for (size_t i = 0; i < count; ++i)
      ASSERT_EQ(static_cast<float>(found[i]), std::max(value<float>(0, i), value<float>(1, i)));
    ASSERT_TRUE(dst.guards_intact());
    const size_t head = offset % N == other % N ? std::min((N - offset % N) % N, count) : count;
    const Division parts = told.read()[0];
    ASSERT_EQ(std::tuple(parts.head, parts.packs, parts.tail),
              std::tuple(head, (count - head) / N, (count - head) % N));
  }
}

TEST(Packs, DivideBuffersOfAnyAlignment) {
  expect_any_offsets<uint8_t, 16>();
  expect_any_offsets<__nv_bfloat16, 8>();
  expect_any_offsets<float, 2>();
}

__global__ void tell_alignments(float* base, uint32_t* told) {
  told[0] = common_alignment(base + 1);
  told[1] = common_alignment(base + 1, base + 3);
  told[2] = common_alignment(strided(base, 4, 3), strided(base + 4, 5, 2));
  told[3] = common_alignment(reinterpret_cast<float2*>(base + 1));
}

TEST(Packs, ACommonAlignmentIsWhatSkippingElementsCanReach) {
  const Buffer<float> base(Memory::local, 16);
  const Buffer<uint32_t> told(Memory::local, 4);
  run({}, tell_alignments, base.data(), told.data());
  EXPECT_EQ(told.read(), (std::vector<uint32_t>{16, 8, 4, 4}));
}

template <class From, class To, int N>
__global__ void convert(To* dst, const From* src) {
  const size_t at = size_t{threadIdx.x} * N;
  Pack<From, N>::load(src + at).template as<To>().store(dst + at);
}

template <class From, class To, int N>
void expect_cuda_conversion() {
  constexpr uint32_t kThreads = 64;
  std::vector<From> given(kThreads * N);
  std::vector<To> wanted(given.size());
  for (size_t i = 0; i < given.size(); ++i) {
    given[i] = static_cast<From>(static_cast<float>(noise(0, i) % 100'000) / 97 - 500);
    wanted[i] = static_cast<To>(static_cast<float>(given[i]));
  }
  const Buffer<From> src(Memory::local, given.size());
  const Buffer<To> dst(Memory::local, given.size());
  src.write(given);
  run({.threads = kThreads}, convert<From, To, N>, dst.data(), src.data());
  EXPECT_EQ(
      std::memcmp(static_cast<const void*>(dst.read().data()), wanted.data(), wanted.size() * sizeof(To)), 0)
      << sizeof(From) << " to " << sizeof(To) << " bytes, " << N << " at once";
}

TEST(Packs, ConvertAsCudaDoes) {
  expect_cuda_conversion<__nv_bfloat16, float, 8>();
  expect_cuda_conversion<float, __nv_bfloat16, 8>();
  expect_cuda_conversion<float, __half, 1>();
  expect_cuda_conversion<__half, __nv_fp8_e4m3, 16>();
  expect_cuda_conversion<__nv_fp8_e5m2, double, 2>();
  expect_cuda_conversion<float, int32_t, 4>();
}

__global__ void sum_on_switch(float* dst, const float* src, bool* has_switch) {
  const auto from = multicast(Team::world(), src, 4);
  *has_switch = static_cast<bool>(from);
  if (from && Team::world().rank() == 0)
    Pack<float>::load(from, Sum{}).store(multicast(Team::world(), dst, 4));
}

TEST(Packs, GoThroughTheSwitch) {
  const Buffer<float> src(Memory::symmetric, 4);
  const Buffer<float> dst(Memory::symmetric, 4);
  const Buffer<char> has_switch(Memory::local, 1);
  src.write({1, 2, 3, 4});
  nvshmem_barrier_all();
  run({}, sum_on_switch, dst.data(), src.data(), reinterpret_cast<bool*>(has_switch.data()));
  nvshmem_barrier_all();
  if (has_switch.read()[0] == 0) GTEST_SKIP() << "needs a multicast object";
  const auto pes = static_cast<float>(nvshmem_n_pes());
  EXPECT_EQ(dst.read(), (std::vector<float>{pes, 2 * pes, 3 * pes, 4 * pes}));
}

}  // namespace
}  // namespace heddle::test
