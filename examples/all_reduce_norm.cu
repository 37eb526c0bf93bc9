// A layer of tensor-parallel decoding: all-reduce, residual and RMSNorm of bf16 rows in cudaMalloc memory,
// from a graph. Each way is checked, and with `time` timed over a model's sizes.
//   heddle-run -n 4 ./all_reduce_norm [time]
#include <cmath>
#include <functional>
#include <heddle/device.cuh>
#include <heddle/host.hpp>

#include "by_hand/norm.cuh"
#include "timing.cuh"

using Bf16 = __nv_bfloat16;
using Rows = heddle::NormRows<Bf16>;
using Mapped = heddle::Routes<heddle::route::mapped>;

constexpr int kThreads = 512;
constexpr int kLongestRow = 8192;

// In a kernel of your own, with a channel for each block. Its bound of one block lets it have 128 registers.
// Like the kernel by hand it is built for peer stores and without fp8, which leaves the code for the rest
// out.
__global__ void __launch_bounds__(kThreads, 1) in_kernel(Rows rows) {
  __shared__ __align__(16) Bf16 sums[kLongestRow];
  rows.quantized = nullptr;
  heddle::Channel channel(heddle::Block{}, heddle::Team::world().on_channel(blockIdx.x),
                          heddle::Routes<heddle::route::peer>{});
  for (int token = blockIdx.x; token < rows.tokens; token += gridDim.x)
    heddle::all_reduce_norm(channel, rows, token, sums);
}

// The same from a plain reduce, as the guide builds it.
__global__ void __launch_bounds__(kThreads) from_reduce(Rows rows) {
  __shared__ float row[kLongestRow];
  __shared__ float of_warps[kThreads / 32];
  heddle::Channel channel(heddle::Block{}, heddle::Team::world().on_channel(blockIdx.x), Mapped{});
  for (int token = blockIdx.x; token < rows.tokens; token += gridDim.x) {
    const size_t first = static_cast<size_t>(token) * rows.hidden;
    const auto keep = [&](size_t i, float sum) { row[i] = sum; };
    heddle::reduce(channel, keep, rows.in + first, rows.hidden);

    float squares = 0;
    for (const uint32_t i : heddle::share_of(heddle::Block{}, rows.hidden)) {
      row[i] += __bfloat162float(rows.residual[first + i]);
      rows.residual[first + i] = __float2bfloat16(row[i]);
      squares += row[i] * row[i];
    }
    for (int bits = 16; bits != 0; bits /= 2) squares += __shfl_xor_sync(~0U, squares, bits);
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = squares;
    __syncthreads();
    squares = 0;
    for (const float part : of_warps) squares += part;

    const float scale = rsqrtf(squares / static_cast<float>(rows.hidden) + rows.epsilon);
    for (const uint32_t i : heddle::share_of(heddle::Block{}, rows.hidden))
      rows.out[first + i] = __float2bfloat16(row[i] * scale * __bfloat162float(rows.weight[i]));
  }
}

// Small integers, so that every way gets the sums exactly.
int input_of(int pe, size_t i) { return static_cast<int>(example::mix(pe, i) % 3) - 1; }
float weight_of(int column) { return 1 + static_cast<float>(column % 4) / 4; }

// Checks the first and the last token after `layers` calls.
bool is_right(const Rows& rows, int layers) {
  bool right = true;
  for (const int token : {0, rows.tokens - 1}) {
    const size_t first = static_cast<size_t>(token) * rows.hidden;
    const std::vector<Bf16> residual = example::download(rows.residual + first, rows.hidden);
    const std::vector<Bf16> out = example::download(rows.out + first, rows.hidden);
    std::vector<float> sums(rows.hidden);
    double squares = 0;
    for (int i = 0; i < rows.hidden; ++i) {
      for (int pe = 0; pe < nvshmem_n_pes(); ++pe)
        sums[i] += static_cast<float>(layers * input_of(pe, first + i));
      squares += sums[i] * sums[i];
    }
    for (int i = 0; i < rows.hidden; ++i) {
      const double wanted = sums[i] * weight_of(i) / std::sqrt(squares / rows.hidden);
      right &= __bfloat162float(residual[i]) == sums[i] &&
               std::fabs(__bfloat162float(out[i]) - wanted) <= std::fabs(wanted) / 100;
    }
  }
  return right;
}

struct Way {
  const char* name;
  int most_tokens;
  std::function<void(const Rows&, cudaStream_t)> enqueue;
};

// `symmetric` has room for the input, which it holds, and for as many sums.
std::vector<Way> all_ways(Bf16* symmetric, size_t elements, const by_hand::Inboxes& inboxes) {
  const int most_in_kernel = example::all_pes_are_mapped() ? 256 : 0;
  const auto blocks = [](const Rows& rows) {
    return std::min({rows.tokens, example::multiprocessors(), 32});
  };
  const auto apart = [](Rows rows, Bf16* sums, cudaStream_t stream) {
    const size_t count = static_cast<size_t>(rows.tokens) * rows.hidden;
    heddle::host::Team::world().reduce(sums, rows.in, count, heddle::host::Reduction::sum(), stream);
    rows.in = sums;
    example::enqueue(by_hand::norm, rows.tokens, by_hand::kThreads, stream, rows);
  };
  return {{"stream", INT_MAX,
           [](const Rows& rows, cudaStream_t s) { heddle::host::Team::world().all_reduce_norm(rows, s); }},
          {"in_kernel", most_in_kernel,
           [=](const Rows& rows, cudaStream_t s) {
             example::enqueue(in_kernel, blocks(rows), kThreads, s, rows);
           }},
          {"from_reduce", most_in_kernel,
           [=](const Rows& rows, cudaStream_t s) {
             example::enqueue(from_reduce, blocks(rows), kThreads, s, rows);
           }},
          {"by_hand", inboxes.elements != 0 ? 256 : 0,
           [=](const Rows& rows, cudaStream_t s) { by_hand::launch(rows, inboxes, s); }},
          {"apart", INT_MAX, [=](const Rows& rows, cudaStream_t s) { apart(rows, rows.out, s); }},
          {"apart_heap", INT_MAX,
           [=](Rows rows, cudaStream_t s) { rows.in = symmetric, apart(rows, symmetric + elements, s); }}};
}

int main(int argc, char** argv) {
  using namespace example;
  start();
  const bool timed = wants_times(argc, argv);
  const std::vector<int> all_hidden = timed ? std::vector{4096, kLongestRow} : std::vector{1288};
  const std::vector<int> all_tokens =
      timed ? std::vector{1, 2, 5, 16, 32, 64, 256, 1024, 4096} : std::vector{3};
  const size_t elements = static_cast<size_t>(all_hidden.back()) * all_tokens.back();

  std::vector<Bf16> in(elements);
  std::vector<Bf16> weight(all_hidden.back());
  const int me = nvshmem_my_pe();
  for (size_t i = 0; i < elements; ++i) in[i] = __float2bfloat16(static_cast<float>(input_of(me, i)));
  for (int i = 0; i < all_hidden.back(); ++i) weight[i] = __float2bfloat16(weight_of(i));
  Rows rows{upload_ordinary(in),
            ordinary<Bf16>(elements),
            upload_ordinary(weight),
            ordinary<Bf16>(elements),
            0,
            0,
            1e-6F};
  Bf16* const symmetric = allocate<Bf16>(2 * elements);
  check(cudaMemcpy(symmetric, rows.in, elements * sizeof(Bf16), cudaMemcpyDeviceToDevice));
  const std::vector<Way> ways =
      all_ways(symmetric, elements, by_hand::make_inboxes(std::min<size_t>(elements, 256 * kLongestRow)));

  bool correct = true;
  for (const int hidden : all_hidden) {
    for (const int tokens : all_tokens) {
      rows.hidden = hidden;
      rows.tokens = tokens;
      std::string times;
      for (const Way& way : ways) {
        if (tokens > way.most_tokens) continue;
        const auto layer = [&](cudaStream_t stream) { way.enqueue(rows, stream); };
        check(cudaMemset(rows.residual, 0, sizeof(Bf16) * tokens * hidden));
        time_in_graph(3, 1, layer);
        correct &= is_right(rows, 3);
        if (timed) times += labelled(way.name, time_in_graph(tokens > 64 ? 10 : 100, kSamples, layer));
      }
      if (timed && me == 0)
        printf("%d PEs, hidden %d, %4d tokens:%s\n", nvshmem_n_pes(), hidden, tokens, times.c_str());
    }
  }
  return finish("all_reduce_norm", correct);
}
