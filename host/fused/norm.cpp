#include "host/fused/norm.hpp"

#include <fmt/core.h>

#include <cmath>
#include <heddle/abi/norm_alignment.hpp>
#include <set>

#include "host/fused/buffers.hpp"
#include "host/fused/norm_plan.hpp"
#include "host/kernels/check_cuda.hpp"
#include "host/kernels/fused/norm_kernels.hpp"
#include "host/streams/launch.hpp"
#include "host/streams/short_launch.hpp"
#include "runtime/lifecycle.hpp"
#include "runtime/settings/settings.hpp"

namespace heddle::host {
namespace {

void check_rows(const runtime::Session& session, const NormRows<uint16_t>& rows) {
  if (rows.hidden < 1 || rows.hidden > kMostHidden)
    refuse(fmt::format("hidden is {}. Pass from 1 to {}.", rows.hidden, kMostHidden));
  if (rows.tokens < 0) refuse(fmt::format("tokens is {}. Pass 0 or more.", rows.tokens));
  if (!(rows.epsilon >= 0 && std::isfinite(rows.epsilon)))
    refuse(fmt::format("epsilon is {}. Pass a small number, such as 1e-6.", rows.epsilon));
  if (rows.tokens == 0) return;
  if (rows.lacks_a_buffer())
    refuse("a buffer is null. Pass in and weight, and out or both quantized and scales.");
  const uint64_t count = static_cast<uint64_t>(rows.tokens) * rows.hidden;
  // All members must take one algorithm, and the quickest reads words.
  const uint32_t in_alignment = rows.hidden % 2 == 0 ? 4 : 2;
  const Array in{"in", rows.in, 2 * count, in_alignment, rows.in == rows.out};
  check_arrays(session, {in,
                         {"weight", rows.weight, 2 * static_cast<uint64_t>(rows.hidden), 2, false},
                         {"residual", rows.residual, 2 * count, 2, true},
                         {"out", rows.in == rows.out ? nullptr : rows.out, 2 * count, 2, true},
                         {"quantized", rows.quantized, count, 1, true},
                         {"scales", rows.quantized != nullptr ? rows.scales : nullptr,
                          sizeof(float) * rows.tokens, 4, true}});
}

}  // namespace

void load_norm_kernels() {
  using enum abi::Algorithm;
  std::set<ShortNormKernel> short_kernels;
  for (const abi::Type type : {abi::Type::f16, abi::Type::bf16}) {
    for (const abi::Algorithm algorithm : {one_shot, two_shot, through_scratch}) {
      for (const int members : {2, 4, 8}) {
        short_kernels.insert({short_norm_kernel(type, algorithm, members, true),
                              short_norm_kernel(type, algorithm, members, false)});
      }
      if (algorithm != one_shot) load_kernel(norm_kernel(type, algorithm));
    }
  }
  short_kernels.erase(nullptr);
  for (const ShortNormKernel kernel : short_kernels) load_kernel(kernel);
}

void enqueue_norm(int handle, abi::Type type, const NormRows<uint16_t>& rows, const OnStream& on) {
  const runtime::Session& session = runtime::ensure_session();
  const abi::State& state = session.state();
  const abi::TeamState& team = session.team(handle);
  check_place(on);
  check_rows(session, rows);
  if (rows.tokens == 0) return;

  // The length of a row stands where a root would, so that the members are held to agree on it.
  const calls::Collective call{abi::Kind::reduce,
                               handle,
                               rows.out,
                               rows.in,
                               static_cast<size_t>(rows.tokens) * rows.hidden,
                               type,
                               sizeof *rows.in,
                               {abi::Operator::sum_and_norm},
                               rows.hidden};
  const uint64_t bytes = call.count * call.element_bytes;
  const bool mapped = (team.routes & abi::kMapped) != 0 && !may_be_staged(team, call.kind, 0, state.tuning);
  Circumstances circumstances = circumstances_of(session, call, on, bytes);
  circumstances.lines_serve = mapped;
  const NormPlan plan =
      norm_plan_for(circumstances, rows.tokens, rows.hidden, (team.routes & abi::kSmall) != 0);
  if (plan.blocks == 0) {
    refuse(
        fmt::format("the call's channels have {} bytes of scratch, and a row takes {}. Allow it more blocks, "
                    "or give the team more mailbox.",
                    circumstances.scratch_bytes, call.element_bytes * rows.hidden));
  }

  const bool through_scratch = plan.algorithm == abi::Algorithm::through_scratch;
  const KernelCall kernel_call = kernel_call_of(session, call, on, plan, through_scratch && !plan.is_short);
  auto* const area = reinterpret_cast<abi::AreaHead*>(state.local + session.stream_share(handle).offset);
  const NormWork work{rows, plan.blocks_in_row, plan.runs_in_block, plan.batch_rows,
                      area->row_parts[on.channel]};
  const auto sums_bytes =
      static_cast<uint32_t>(call.element_bytes * kNormRun * plan.runs_in_block * plan.batch_rows);
  const LaunchShape shape{plan.blocks, plan.threads,
                          through_scratch ? kernel_call.staging_bytes : sums_bytes};
  in_turn(session, kernel_call, on, plan, [&] {
    if (!plan.is_short)
      return launch(session, norm_kernel(type, plan.algorithm), {work, kernel_call}, shape, on.stream);
    launch(session, short_norm_kernel(type, plan.algorithm, team.size, detail::is_in_eights(rows, rows.in)),
           {work, short_call_of(kernel_call, plan, state, team)}, shape, on.stream);
  });
}

}  // namespace heddle::host
