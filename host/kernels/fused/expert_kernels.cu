#define HEDDLE_STATE_BY_ARGUMENT

#include <heddle/fused/experts.cuh>

#include "host/kernels/fused/expert_kernels.hpp"
#include "runtime/cuda/occupancy.hpp"

namespace heddle::host {
namespace {

template <abi::Kind kKind, unsigned kRoutes>
__global__ void __launch_bounds__(runtime::kStreamThreads, 2)
    exchange(const __grid_constant__ ExpertCall call) {
  detail::adopt_state(call.state, Block::rank(), Block::size());
  Block::sync();
  detail::assume_initialized();
  instr::await_earlier_kernels();
  if (!call.step.receives) instr::admit_next_kernel();  // a send soon makes room, since it waits for nobody
  Experts<Routes<kRoutes, NoStaging>, true> experts(Grid{}, call.view);
  const calls::ExpertStep& step = call.step;
  if constexpr (kKind == abi::Kind::dispatch) {
    if (step.sends) experts.send_tokens(step.tokens);
    if (step.receives) experts.receive_tokens(step.input);
  } else {
    if (step.sends) experts.send_results(step.results);
    if (step.receives) experts.receive_results(step.out, step.weights);
  }
}

template <abi::Kind kKind>
ExpertKernel kernel_of(bool spans_domains) {
  return spans_domains ? exchange<kKind, route::all> : exchange<kKind, route::peer>;
}

}  // namespace

ExpertKernel expert_kernel(abi::Kind kind, bool spans_domains) {
  return kind == abi::Kind::dispatch ? kernel_of<abi::Kind::dispatch>(spans_domains)
                                     : kernel_of<abi::Kind::combine>(spans_domains);
}

}  // namespace heddle::host
