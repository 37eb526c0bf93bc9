// Heddle's device headers as Triton's calls take them. Include it in their place.
//
// ptxas assembles the calls anew for each kernel, in a time that follows their length. So what the headers
// repeat in every collective is called here, and a kernel has it once. test_triton.py fails if a change in
// the headers gets round one of these overloads.
#pragma once

#include <heddle/instructions/config.cuh>

// Triton compiles whole programs, and each export is a call already. Further calls cost `wgmma` nothing,
// unless they are external, as an assert is.
#ifdef HEDDLE_NO_CALLS
#undef HEDDLE_OUTLINE
#define HEDDLE_OUTLINE [[maybe_unused]] static __device__ __noinline__
#endif

#include <heddle/core/wait.cuh>

// This overload takes the template's place in the waits of the headers that follow.
namespace heddle::detail {

HEDDLE_OUTLINE void report_apart(uint32_t since, uint32_t now, WaitFor<abi::Awaited::member> site) {
  assume_initialized();
  report_wait<abi::Awaited::member>(since, now, site);
}
HEDDLE_DEVICE void report_wait(uint32_t since, uint32_t now, WaitFor<abi::Awaited::member> site) {
  report_apart(since, now, site);
}

}  // namespace heddle::detail

#include <heddle/device.cuh>

namespace heddle::detail {

HEDDLE_OUTLINE void scrub_apart(Team team, uint32_t epoch) { scrub(Block{}, Members(team), epoch); }
template <>
HEDDLE_DEVICE void scrub_anew<Block>(Block /*group*/, Team team, uint32_t epoch) {
  scrub_apart(team, epoch);
}

/// By value, which keeps the caller's rounds off the stack.
HEDDLE_OUTLINE void exchange_flags(Rounds<Block, FileRoutes> rounds, bool release) {
  assume_initialized();
  rounds.signal(release);
  rounds.await(true);
}
template <>
HEDDLE_DEVICE void Rounds<Block, FileRoutes>::finish_with_flags(bool release) {
  record_call();
  exchange_flags(*this, release);
  group_.sync();  // hands what the waiting threads acquired to the others
}

/// One path for all routes, where the headers have a second for the network. It chooses as theirs do, so
/// other members may call from CUDA.
template <class Algorithm, Occasion kOccasion, class C>
HEDDLE_DEVICE uint32_t run_long(Block group, Team team, C c, FileRoutes routes) {
  c.begin_step();
  if constexpr (C::kKind == abi::Kind::reduce) {
    const Members members = members_if_any(team);
    if (HEDDLE_UNLIKELY(members.size() != 0 && !members.has(abi::kMapped))) share_source(group, c);
  }
  return open_and_run_any<Algorithm, kOccasion, Build::in_line>(group, team, c, routes, {});
}

}  // namespace heddle::detail
