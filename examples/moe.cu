// A mixture-of-experts layer in a graph: top-k routing that stays on the device, several experts a PE, and
// fp8 on the way there. With `time` it also times dispatch and combine over a model's sizes, beside two ways
// by hand.
//   heddle-run -n 4 ./moe [time]
#include <cmath>
#include <heddle/host.hpp>

#include "by_hand/moe.cuh"
#include "timing.cuh"

using Bf16 = __nv_bfloat16;

constexpr int kHidden = 7168;
constexpr int kTopK = 8;
constexpr int kOwnExperts = 8;
constexpr int kScaled = heddle::ExpertShape::kScaledElements;

// Stands for a grouped GEMM: expert e multiplies its rows by e + 1.
__global__ void run_experts(heddle::ExpertInput input, Bf16* results) {
  const int expert = blockIdx.x;
  const auto factor = static_cast<float>(heddle::my_pe() * kOwnExperts + expert + 1);
  const size_t end = size_t{kHidden} * (input.offsets[expert] + input.counts[expert]);
  for (size_t i = size_t{kHidden} * input.offsets[expert] + threadIdx.x; i < end; i += blockDim.x) {
    const auto value = static_cast<float>(static_cast<const __nv_fp8_e4m3*>(input.rows)[i]);
    results[i] = __float2bfloat16(value * input.scales[i / kScaled] * factor);
  }
}

struct Batch {
  std::vector<Bf16> tokens;
  std::vector<int> experts;
  std::vector<float> weights;
};

Batch random_batch(int tokens) {
  const int me = nvshmem_my_pe();
  Batch batch;
  for (int i = 0; i < tokens * kHidden; ++i)
    batch.tokens.push_back(__float2bfloat16(static_cast<float>(example::mix(me, i) % 1000 + 50) / 100));
  for (size_t tries = 0; static_cast<int>(batch.experts.size()) < tokens * kTopK; ++tries) {
    const auto expert = static_cast<int>(example::mix(me + 1000, tries) % (nvshmem_n_pes() * kOwnExperts));
    const auto taken = static_cast<int>(batch.experts.size() % kTopK);
    if (std::count(batch.experts.end() - taken, batch.experts.end(), expert) != 0) continue;
    batch.experts.push_back(expert);
    batch.weights.push_back(static_cast<float>(1 + tries % 8) / 16);
  }
  return batch;
}

bool is_right(const Batch& batch, const std::vector<Bf16>& out) {
  bool right = true;
  for (size_t i = 0; i < out.size(); ++i) {
    float wanted = 0;
    for (size_t choice = i / kHidden * kTopK; choice < (i / kHidden + 1) * kTopK; ++choice)
      wanted += batch.weights[choice] * static_cast<float>(batch.experts[choice] + 1) *
                __bfloat162float(batch.tokens[i]);
    right &= std::fabs(__bfloat162float(out[i]) - wanted) <= wanted / 14;  // e4m3 has four bits
  }
  return right;
}

// The time of a dispatch, and of one with its combine.
template <class Dispatch, class Combine>
std::string times_of(const std::string& way, Dispatch dispatch, Combine combine) {
  using namespace example;
  const float there = time_in_graph(20, kSamples, dispatch);
  const float and_back =
      time_in_graph(20, kSamples, [&](cudaStream_t stream) { dispatch(stream), combine(stream); });
  return labelled(way, there) + labelled("+", and_back);
}

int main(int argc, char** argv) {
  using namespace example;
  start();
  const bool timed = wants_times(argc, argv);
  const std::vector<int> all_tokens = timed ? std::vector{1, 7, 128, 512} : std::vector{2};
  const int max_tokens = all_tokens.back();
  const int capacity = max_tokens * kTopK * nvshmem_n_pes();  // enough even if all tokens choose this PE
  const size_t most_elements = size_t{kHidden} * capacity;
  const heddle::ExpertInput input{ordinary<__nv_fp8_e4m3>(most_elements),
                                  ordinary<float>(most_elements / kScaled), ordinary<int>(kOwnExperts),
                                  ordinary<int>(kOwnExperts + 1)};
  Bf16* const out = ordinary<Bf16>(size_t{kHidden} * max_tokens);
  const Bf16* const results_elsewhere = ordinary<Bf16>(most_elements);
  using ByHand = by_hand::Exchange<kHidden, kTopK, kOwnExperts>;
  ByHand hand =
      timed ? by_hand::make_exchange<ByHand>(max_tokens, kTopK, nvshmem_n_pes() * kOwnExperts) : ByHand{};

  bool correct = true;
  {
    const heddle::host::ExpertExchange exchange(heddle::host::Team::world(),
                                                {kHidden, kTopK, kOwnExperts, max_tokens, capacity, true});
    for (const int count : all_tokens) {
      const Batch batch = random_batch(count);
      const heddle::RoutedTokens tokens{upload_ordinary(batch.tokens), upload_ordinary(batch.experts), count};
      const float* const weights = upload_ordinary(batch.weights);
      const auto dispatch = [&](cudaStream_t stream) { exchange.dispatch(tokens, input, stream); };
      const auto combine = [&](cudaStream_t stream) {
        exchange.combine(out, exchange.results(), weights, stream);
      };

      time_in_graph(1, 2, [&](cudaStream_t stream) {
        dispatch(stream);
        enqueue(run_experts, kOwnExperts, 256, stream, input, exchange.results());
        combine(stream);
      });
      correct &= is_right(batch, download(out, batch.tokens.size()));
      if (!timed) continue;

      std::string times = times_of("heddle", dispatch, combine);
      times += times_of("with_copy", dispatch,
                        [&](cudaStream_t s) { exchange.combine(out, results_elsewhere, weights, s); });
      hand.tokens = count;
      hand.in = reinterpret_cast<const ByHand::Row*>(tokens.rows);
      hand.experts = tokens.experts;
      hand.weights = weights;
      hand.out = reinterpret_cast<ByHand::Row*>(out);
      const auto of = [&](void (*kernel)(ByHand)) {
        return [=](cudaStream_t s) { by_hand::launch(kernel, hand, s); };
      };
      times += times_of("puts", of(by_hand::dispatch<false>), of(by_hand::combine<false>));
      if (all_pes_are_mapped())
        times += times_of("stores", of(by_hand::dispatch<true>), of(by_hand::combine<true>));
      if (nvshmem_my_pe() == 0) printf("%d PEs, %3d tokens:%s\n", nvshmem_n_pes(), count, times.c_str());
    }
  }
  return finish("moe", correct);
}
