// Makes the calls of python/device/triton.cu as a Triton program does, and counts wrong results.
#include <array>
#include <cstdio>
#include <heddle/host.hpp>

#include "python/device/triton.cu"

namespace {

constexpr int kThreads = 64;
constexpr Word kBytes = kThreads * sizeof(float);

/// In a team of three, sums of these take one shot that is not short, two shots, and the direct algorithm.
constexpr std::array kLongCounts{4093, 9001, 17001};
constexpr int kLongest = kLongCounts.back();

HEDDLE_DEVICE Word word(const void* pointer) { return reinterpret_cast<Word>(pointer); }

/// `x` and `out` have a row of kThreads for each PE.
__global__ void make_calls(float* x, float* out, uint64_t* signals, int* wrong) {
  const auto expect = [&](bool holds) { atomicAdd(wrong, holds ? 0 : 1); };
  const int me = narrow(heddle_triton_my_pe());
  const int size = narrow(heddle_triton_n_pes());
  const int left = (me + size - 1) % size;
  const int right = (me + 1) % size;
  const int lane = static_cast<int>(threadIdx.x);
  const auto value = [&](int pe, int row) { return static_cast<float>(1000 * pe + kThreads * row + lane); };
  const auto sum = [&](int row) {
    return (value(0, row) + value(size - 1, row)) * static_cast<float>(size) / 2;
  };
  const auto first_is = [&](float wanted) {
    expect(out[lane] == wanted);
    heddle_triton_barrier(0, 1);
  };
  for (int row = 0; row < size; ++row) x[row * kThreads + lane] = value(me, row);
  expect(heddle_triton_team_rank(0) == me && heddle_triton_team_size(0) == size &&
         heddle_triton_team_pe(0, left) == left);

  heddle_triton_put_signal(word(out), word(x), kBytes, word(signals), 5, 0, right);
  heddle_triton_wait_signal(word(signals), 5);
  first_is(value(left, 0));
  heddle_triton_put(word(out), word(x + kThreads), kBytes, left);
  heddle_triton_send_signal(word(signals), 2, 1, left);
  heddle_triton_wait_signal(word(signals), 7);
  first_is(value(right, 1));
  heddle_triton_get(word(out), word(x), kBytes, right);
  first_is(value(right, 0));
  float* const mapped = at<float>(heddle_triton_peer_pointer(word(out), right));
  if (mapped != nullptr) mapped[lane] = value(me, 2);
  if (mapped == nullptr) heddle_triton_put(word(out), word(x + 2 * kThreads), kBytes, right);
  heddle_triton_fence();
  heddle_triton_quiet();
  heddle_triton_sync(0, 0);
  first_is(value(left, 2));

  heddle_triton_broadcast(0, 2, word(out), word(x), kBytes, 1);
  first_is(value(1, 0));
  heddle_triton_all_gather(0, 0, word(out), word(x), kBytes);
  expect(out[left * kThreads + lane] == value(left, 0));
  heddle_triton_all_to_all(0, 0, word(out), word(x), kBytes);
  first_is(value(0, me));
  heddle_triton_all_reduce_sum_fp32(0, 0, word(out), word(x), kThreads);
  first_is(sum(0));
  heddle_triton_all_reduce_max_fp32(0, 0, word(out), word(x), kThreads);
  first_is(value(size - 1, 0));
  heddle_triton_all_reduce_min_fp32(0, 0, word(out), word(x), kThreads);
  first_is(value(0, 0));
  heddle_triton_reduce_scatter_sum_fp32(0, 0, word(out), word(x), kThreads);
  first_is(sum(me));
}

/// `x` and `out` have `count` elements for each PE. `own` has as many, outside the heap.
__global__ void make_long_calls(float* x, float* out, float* own, int count, int* wrong) {
  const int me = heddle::my_pe();
  const int size = heddle::n_pes();
  const int lane = static_cast<int>(threadIdx.x);
  const auto sum = [&](int i) { return size * i + size * (size - 1) / 2; };
  const auto check = [&](int elements, auto wanted) {
    for (int i = lane; i < elements; i += kThreads) {
      if (out[i] != static_cast<float>(wanted(i))) atomicAdd(wrong, 1);
      out[i] = -1;
    }
    heddle_triton_barrier(0, 0);
  };
  for (int i = lane; i < size * count; i += kThreads) x[i] = own[i] = static_cast<float>(me + i);
  const Word bytes = count * Word{sizeof(float)};

  heddle_triton_all_reduce_sum_fp32(0, 0, word(out), word(x), count);
  check(count, sum);
  heddle_triton_all_reduce_sum_fp32(0, 0, word(out), word(own), count);
  check(count, sum);
  heddle_triton_reduce_scatter_sum_fp32(0, 0, word(out), word(x), count);
  check(count, [&](int i) { return sum(me * count + i); });
  heddle_triton_broadcast(0, 0, word(out), word(own), bytes, 1);
  check(count, [](int i) { return 1 + i; });
  heddle_triton_all_gather(0, 0, word(out), word(own), bytes);
  check(size * count, [&](int i) { return i / count + i % count; });
  heddle_triton_all_to_all(0, 0, word(out), word(x), bytes);
  check(size * count, [&](int i) { return i / count + me * count + i % count; });
}

}  // namespace

int main() {
  using heddle::host::Buffer;
  const heddle::host::Session session;
  const size_t count = size_t{kLongest} * session.n_pes();
  const Buffer<float> x(count);
  const Buffer<float> out(count);
  const Buffer<uint64_t> signals(1);
  const Buffer<int> wrong(1);
  const cudaLaunchConfig_t one_block{{1}, {kThreads}, 0, nullptr, nullptr, 0};
  float* own = nullptr;
  bool runs = cudaMalloc(&own, count * sizeof(float)) == cudaSuccess &&
              cudaLaunchKernelEx(&one_block, make_calls, x.data(), out.data(), signals.data(),
                                 wrong.data()) == cudaSuccess;
  for (const int elements : kLongCounts) {
    runs = runs && cudaLaunchKernelEx(&one_block, make_long_calls, x.data(), out.data(), own, elements,
                                      wrong.data()) == cudaSuccess;
  }
  int found = -1;
  if (runs) cudaMemcpy(&found, wrong.data(), sizeof found, cudaMemcpyDeviceToHost);
  cudaFree(own);
  std::printf("%d wrong\n", found);
  return found == 0 ? 0 : 1;
}
