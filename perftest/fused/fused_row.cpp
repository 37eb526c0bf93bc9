#include "perftest/fused/fused_row.hpp"

#include <heddle/host.hpp>

#include "perftest/fused/expert_trial.hpp"
#include "perftest/fused/norm_trial.hpp"

namespace heddle::perftest {
namespace {

template <class T>
FusedRow norm_row(int tokens, int hidden, uint64_t salt) {
  const host::Team world = host::Team::world();
  const auto trial = std::make_shared<NormTrial<T>>(
      NormCase{.tokens = tokens, .hidden = hidden, .salt = salt}, world.rank(), world.size());
  // The host repeats every call, so after many it checks only some of the tokens.
  constexpr int kMostCallsOnAll = 8;
  return {[trial](cudaStream_t stream) { host::Team::world().all_reduce_norm(trial->rows(), stream); },
          [trial](int calls) { return trial->count_wrong(calls, std::max(calls / kMostCallsOnAll, 1)); }};
}

FusedRow experts_row(const Case& row, int tokens, uint64_t salt) {
  constexpr int kTopK = 8;
  constexpr int kOwnExperts = 8;
  const host::Team world = host::Team::world();
  const int own_experts = std::min(kOwnExperts, ExpertShape::kMostExperts / world.size());
  ExpertCase given{{row.hidden, kTopK, own_experts, tokens, 0, row.type == abi::Type::e4m3},
                   std::vector(world.size(), tokens),
                   Routing::even,
                   salt};
  given.shape.capacity = given.most_rows();
  const auto exchange = std::make_shared<host::ExpertExchange>(world, given.shape);
  const auto trial = std::make_shared<ExpertTrial>(given, world.rank());
  check(cudaMemcpy(exchange->results(), trial->results(), trial->result_bytes(), cudaMemcpyDeviceToDevice),
        "writing the results");
  check(cudaStreamSynchronize(nullptr), "writing the results");
  const bool combines = row.operation == Operation::combine;
  return {[=](cudaStream_t stream) {
            exchange->dispatch(trial->tokens(), trial->input(), stream);
            if (combines) exchange->combine(trial->out(), exchange->results(), trial->weights(), stream);
          },
          [=](int /*calls*/) {
            return trial->count_wrong_dispatched() + (combines ? trial->count_wrong_combined() : 0);
          }};
}

}  // namespace

FusedRow make_fused_row(const Case& row, uint64_t salt) {
  const auto tokens = static_cast<int>(row.count / row.hidden);
  if (row.operation != Operation::all_reduce_norm) return experts_row(row, tokens, salt);
  return row.type == abi::Type::f16 ? norm_row<__half>(tokens, row.hidden, salt)
                                    : norm_row<__nv_bfloat16>(tokens, row.hidden, salt);
}

}  // namespace heddle::perftest
