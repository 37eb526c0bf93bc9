// A mixture-of-experts layer in one kernel, with one expert on each PE: route the tokens, dispatch them by
// alltoallv, apply the expert, and send the results back the same way. The counts never leave the device.
#include <heddle/device.cuh>

#include "example.cuh"

constexpr int kTokens = 64;  // per PE, one thread each
constexpr int kHidden = 16;

struct alignas(16) Token {
  float values[kHidden];
};

struct Layer {
  Token* tokens;  // the input, and then the output
  Token* outbox;  // this PE's tokens, sorted by expert
  Token* inbox;   // what this PE's expert was sent
  int* sent;      // per expert
  int* received;  // per sender
};

__host__ __device__ int expert_of(const Token& token, int experts) {
  const int score = static_cast<int>(token.values[0]);
  return score * score % 7 % experts;  // uneven on purpose: some experts get nothing
}

__host__ __device__ float apply_expert(int expert, float value) {
  return value * static_cast<float>(expert + 2) + 1;
}

__global__ void forward(Layer l) {
  const heddle::Block block;
  const heddle::Team team = heddle::Team::world();

  const int expert = expert_of(l.tokens[threadIdx.x], team.size());
  int place = atomicAdd(&l.sent[expert], 1);
  block.sync();
  for (int earlier = 0; earlier < expert; ++earlier) place += l.sent[earlier];
  l.outbox[place] = l.tokens[threadIdx.x];

  heddle::alltoallv(block, team, l.inbox, kTokens * team.size(), l.outbox,
                    heddle::Splits<int>{l.sent, nullptr, l.received});

  int arrived = 0;
  for (int sender = 0; sender < team.size(); ++sender) arrived += l.received[sender];
  for (int i = threadIdx.x; i < arrived * kHidden; i += blockDim.x) {
    float& value = l.inbox[i / kHidden].values[i % kHidden];
    value = apply_expert(team.rank(), value);
  }

  // Blocks arrive in team order, so each result comes back to the place that its token left.
  heddle::alltoallv(block, team, l.outbox, kTokens, l.inbox, heddle::Splits<int>{l.received});
  l.tokens[threadIdx.x] = l.outbox[place];
}

int main() {
  using namespace example;
  start();
  const int pes = nvshmem_n_pes();
  std::vector<Token> input(kTokens);
  for (int i = 0; i < kTokens * kHidden; ++i) {
    input[i / kHidden].values[i % kHidden] = static_cast<float>(i + 3 * nvshmem_my_pe());
  }
  const Layer layer{upload(input), allocate<Token>(kTokens), allocate<Token>(kTokens * pes),
                    allocate<int>(pes), allocate<int>(pes)};
  run(forward, 1, kTokens, layer);

  const std::vector<Token> output = download(layer.tokens, kTokens);
  bool correct = true;
  for (int t = 0; t < kTokens; ++t) {
    for (int h = 0; h < kHidden; ++h) {
      correct &= output[t].values[h] == apply_expert(expert_of(input[t], pes), input[t].values[h]);
    }
  }
  return finish("moe", correct);
}
