#include "host/streams/collectives.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <heddle/abi/arguments.hpp>
#include <heddle/abi/types.hpp>
#include <set>

#include "base/error.hpp"
#include "host/kernels/check_cuda.hpp"
#include "host/kernels/collectives/kernel_call.hpp"
#include "host/kernels/reach.hpp"
#include "host/streams/launch.hpp"
#include "host/streams/plan.hpp"
#include "host/streams/short_launch.hpp"
#include "runtime/diagnosis/failures.hpp"
#include "runtime/lifecycle.hpp"
#include "runtime/settings/settings.hpp"

namespace heddle::host {
namespace {

using abi::Algorithm;
using abi::Kind;
using abi::Operator;
using abi::Type;
using Row = abi::CollectiveRow;

/// Null if there is none.
Kernel kernel_for(Form form, const calls::Collective& call) {
  const Operator op = call.reduction.op;
  if (!abi::row_of(call.kind).has(Row::kReduces))
    return copy_kernel(form, call.kind, call.kind == Kind::alltoallv ? call.split_bytes : call.element_bytes);
  if (abi::is_complex(call.type)) return complex_product_kernel(form, call.type);
  if (const Kernel quick = op == Operator::sum ? sum_kernel(form, call.kind, call.type) : nullptr)
    return quick;
  if (abi::is_integer(call.type)) return integer_kernel(form, abi::is_bitwise(op) ? 1 : call.element_bytes);
  return float_kernel(form, call.type);
}

detail::Arguments arguments_of(const calls::Collective& call) {
  const auto size = static_cast<uint32_t>(call.element_bytes);
  const bool moves_bytes = call.type == Type::other && call.kind != Kind::alltoalls;
  const bool moves_halves = abi::is_complex(call.type) && call.kind != Kind::alltoalls;
  return {call.kind,
          {call.dst, true, call.dst_stride},
          {call.src, true, call.src_stride},
          detail::saturated_bytes(call.count, size),
          size,
          moves_bytes ? 1 : (moves_halves ? size / 2 : size),
          call.root};
}

void check_types(const calls::Collective& call) {
  if (call.kind == Kind::alltoalls && kernel_for(Form::any_route, call) == nullptr)
    refuse(fmt::format("the elements have {} bytes. Use elements of 1, 2, 4 or 8.", call.element_bytes));
  if (!abi::row_of(call.kind).has(Row::kReduces)) return;
  const Operator op = call.reduction.op;
  if (abi::is_complex(call.type) && op == Operator::prod && call.kind != Kind::reduce_to_root) return;
  const bool is_integer = abi::is_integer(call.type);
  const char* const type = abi::row_of(call.type).name;
  if (op == Operator::none || op == Operator::maxloc || op >= Operator::other || call.type == Type::bytes ||
      call.type >= Type::other) {
    throw Error(Status::not_supported,
                "there is no stream kernel for this type and operator. Call the collective from a kernel");
  }
  if (abi::is_bitwise(op) && !is_integer) refuse(fmt::format("and, or and xor take integers, not {}.", type));
  if (op == Operator::premultiplied_sum && is_integer)
    refuse(fmt::format("a premultiplied sum takes floats, not {}.", type));
}

/// The kernel does not check again. Gives whether a buffer that a direct call shares is not symmetric.
bool check_buffers(const runtime::Session& session, const calls::Collective& call, const detail::Arguments& a,
                   Buffers buffers) {
  const abi::TeamState& team = session.team(call.team);
  const bool bystander = a.has(Row::kRooted) && team.rank != call.root;
  bool any_private = false;
  const auto check_side = [&](const char* name, const void* address, uint64_t extent, bool shared,
                              bool used) {
    const bool symmetric = session.in_heap(address, 1);
    if (buffers == Buffers::symmetric ? shared : symmetric && used)
      return session.check_heap_range(name, address, extent);
    any_private |= shared && !symmetric && extent != 0;
    if (buffers == Buffers::any && used && address != nullptr && extent != 0)
      check_reachable(session, name, address);
  };
  check_side("dest", call.dst, a.dst_extent(team.size), abi::shares_dst(call.kind, Algorithm::direct),
             !(bystander && a.has(Row::kReduces)));
  check_side("source", call.src, a.src_extent(team.size), abi::shares_src(call.kind, Algorithm::direct),
             !(bystander && !a.has(Row::kReduces)));
  if (a.bytes >= detail::kBeyondAnyHeap)
    refuse(fmt::format("{} elements fit no memory. Check the count.", call.count));
  if (call.kind == Kind::alltoallv) {
    const Splits<void>& splits = call.splits;
    if (splits.send_counts == nullptr) refuse("send_counts is null. Pass a count for each member.");
    for (const void* array :
         {splits.send_counts, splits.send_offsets, static_cast<const void*>(splits.received_counts),
          static_cast<const void*>(splits.received_offsets)}) {
      if (array != nullptr) check_reachable(session, "an array of counts or offsets", array);
    }
  }

  const detail::Verdict verdict =
      detail::examine(a, Algorithm::through_scratch, team.size, team.rank, true, true);
  if (verdict.passes) return any_private;
  abi::Call described = detail::call_of(call.kind, abi::Scope::stream, call.root);
  described.dst = detail::number_of(call.dst);
  described.src = detail::number_of(call.src);
  refuse(runtime::diagnosis::explain({verdict.fault, call.team, verdict.value, described}, session.state()));
}

/// Whether the switch would carry the data of a direct call, as the kernel will find.
bool is_on_switch(const runtime::Session& session, const calls::Collective& call,
                  const detail::Arguments& a) {
  const abi::TeamState& team = session.team(call.team);
  if ((team.routes & abi::kMulticastData) == 0) return false;
  const auto is_covered = [&](const void* buffer, uint64_t extent) {
    return session.multicast_pointer(call.team, buffer, extent) != nullptr;
  };
  if (abi::shares_dst(call.kind, Algorithm::direct) && !is_covered(call.dst, a.dst_extent(team.size)))
    return false;
  if (!a.has(Row::kReduces)) return !a.has(Row::kSrcPerMember);
  return is_covered(call.src, a.src_extent(team.size)) && abi::switch_reduces(call.type, call.reduction.op) &&
         (abi::is_integer(call.type) || !session.state().deterministic);
}

Kernel kernel_for(Algorithm algorithm, const calls::Collective& call, bool quick) {
  if (algorithm == Algorithm::one_shot) return kernel_for(Form::one_shot, call);
  if (algorithm == Algorithm::two_shot) return kernel_for(Form::two_shot, call);
  const Form form = algorithm == Algorithm::flags    ? Form::mapped_flags
                    : algorithm == Algorithm::direct ? Form::mapped_direct
                                                     : Form::mapped_scratch;
  const Kernel kernel = quick ? kernel_for(form, call) : nullptr;
  return kernel != nullptr ? kernel : kernel_for(Form::any_route, call);
}

}  // namespace

void load_collective_kernels() {
  std::set<Kernel> kernels{complex_product_kernel(Form::any_route, Type::complex_f32),
                           complex_product_kernel(Form::any_route, Type::complex_f64)};
  std::set<ShortKernel> short_kernels;
  for (auto kind = static_cast<int>(Kind::sync); kind <= static_cast<int>(Kind::reduce_to_root); ++kind) {
    for (auto type = static_cast<int>(Type::i8); type < static_cast<int>(Type::other); ++type) {
      calls::Collective call{static_cast<Kind>(kind)};
      call.type = static_cast<Type>(type);
      call.element_bytes = call.split_bytes = abi::row_of(call.type).bytes;
      for (const int members : {2, 4, 8})
        short_kernels.insert({short_shot_kernel(call.kind, call.type, members),
                              short_two_shots_kernel(call.kind, call.type, members),
                              short_direct_kernel(call.kind, call.type, members),
                              short_scratch_kernel(call.kind, call.type, members, true),
                              short_scratch_kernel(call.kind, call.type, members, false)});
      for (const Reduction reduction : {Reduction::sum(), Reduction::max()}) {
        call.reduction = reduction;
        for (const Form form : kForms) kernels.insert(kernel_for(form, call));
      }
    }
  }
  kernels.erase(nullptr);
  short_kernels.erase(nullptr);
  for (const ShortKernel kernel : short_kernels) load_kernel(kernel);
  for (const Kernel kernel : kernels) allow_early_launches(load_kernel(kernel).ptxVersion >= 90);
}

void enqueue_collective(const calls::Collective& call, const OnStream& on, Buffers buffers) {
  const runtime::Session& session = runtime::ensure_session();
  const abi::State& state = session.state();
  const abi::TeamState& team = session.team(call.team);
  const detail::Arguments arguments = arguments_of(call);
  check_place(on);
  check_types(call);
  const bool any_private = check_buffers(session, call, arguments, buffers);

  const bool multiplies = call.reduction.op == Operator::premultiplied_sum;
  const bool mapped =
      (team.routes & abi::kMapped) != 0 && !may_be_staged(team, call.kind, arguments.bytes, state.tuning);
  // A barrier completes puts over the network, even on a team that has no use for it.
  const bool quick =
      mapped && team.pe_stride != 0 && !(call.kind == Kind::barrier && state.network != nullptr);
  Circumstances circumstances = circumstances_of(session, call, on, arguments.bytes);
  circumstances.lines_serve = mapped && !multiplies && kernel_for(Form::one_shot, call) != nullptr;
  circumstances.pull_serves = !any_private && can_pull(call, team, arguments.bytes);
  circumstances.needs_scratch = any_private || multiplies;
  circumstances.on_switch = mapped && is_on_switch(session, call, arguments);
  // The switch takes each line as a store of its own, and hands a member its own lines too. Reckoned, not
  // measured.
  if (circumstances.on_switch && call.kind == Kind::fcollect && !session.settings().mailbox_limit_is_set) {
    auto& limits = circumstances.tuning.mailbox;
    limits[abi::tuned_scope(abi::Scope::stream)] = limits[abi::tuned_scope(abi::Scope::block)];
  }
  const Plan plan = plan_for(circumstances);

  const Kernel kernel = kernel_for(plan.algorithm, call, quick);
  const KernelCall kernel_call =
      kernel_call_of(session, call, on, plan, kernel == kernel_for(Form::any_route, call));
  const std::optional<ShortLaunch> brief =
      mapped ? short_launch_of(kernel_call, plan, state, team) : std::nullopt;
  in_turn(session, kernel_call, on, plan, [&] {
    if (brief) return launch(session, brief->kernel, brief->call, {plan.blocks, plan.threads, 0}, on.stream);
    launch(session, kernel, kernel_call, {plan.blocks, plan.threads, kernel_call.staging_bytes}, on.stream);
  });
}

}  // namespace heddle::host
