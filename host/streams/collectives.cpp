#include "host/streams/collectives.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <heddle/abi/arguments.hpp>
#include <heddle/abi/types.hpp>
#include <set>

#include "base/error.hpp"
#include "host/kernels/check_cuda.hpp"
#include "host/kernels/collectives/kernel_call.hpp"
#include "host/kernels/reach.hpp"
#include "host/streams/order.hpp"
#include "host/streams/plan.hpp"
#include "host/streams/short_launch.hpp"
#include "host/trace/stream_span.hpp"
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

static_assert(OnStream::kChannels == abi::kStreamChannels);

constexpr uint32_t kStagingBytesPerThread = 64;

/// Whether the kernels that this GPU runs were built to wait for the work before them.
std::atomic<bool> waits_for_stream{false};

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
  return {call.kind,
          {call.dst, true, call.dst_stride},
          {call.src, true, call.src_stride},
          detail::saturated_bytes(call.count, size),
          size,
          moves_bytes ? 1 : (abi::is_complex(call.type) ? size / 2 : size),
          call.root};
}

[[noreturn]] void refuse(const std::string& message) { throw Error(Status::invalid_value, message); }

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

void check_place(const OnStream& on) {
  if (on.channel < 0 || on.channel >= OnStream::kChannels) {
    refuse(fmt::format("a stream call cannot take channel {}. Use one from 0 to {}.", on.channel,
                       OnStream::kChannels - 1));
  }
  if (on.max_blocks < 1) refuse(fmt::format("max_blocks is {}. Allow one block or more.", on.max_blocks));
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

/// Whether the kernel may find that the fabric or the bulk route is due.
bool may_be_staged(const abi::TeamShape& team, const detail::Arguments& a, const abi::Tuning& tuning) {
  const bool worth_fabric = a.has(Row::kPayload) && a.bytes >= tuning.fabric;
  return (team.routes & (abi::kForceBulk | abi::kForceFabric)) != 0 ||
         ((team.routes & abi::kLargeByFabric) != 0 && worth_fabric);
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

template <class Call>
void launch(void (*kernel)(Call), Call call, const Plan& plan, uint32_t shared_bytes, bool early,
            cudaStream_t stream) {
  cudaLaunchConfig_t config{};
  config.gridDim = plan.blocks;
  config.blockDim = plan.threads;
  config.dynamicSmemBytes = shared_bytes;
  config.stream = stream;
  // A launch takes longer than a small collective, so it overlaps the kernel before it.
  cudaLaunchAttribute overlap{cudaLaunchAttributeProgrammaticStreamSerialization, {}, {}};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  config.attrs = &overlap;
  config.numAttrs = early && waits_for_stream.load(std::memory_order_relaxed) ? 1 : 0;
  void* argument = &call;
  check_cuda(cudaLaunchKernelExC(&config, reinterpret_cast<const void*>(kernel), &argument),
             "launching a stream kernel");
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
                              short_direct_kernel(call.kind, call.type, members)});
      for (const Reduction reduction : {Reduction::sum(), Reduction::max()}) {
        call.reduction = reduction;
        for (int form = 0; form <= static_cast<int>(Form::any_route); ++form)
          kernels.insert(kernel_for(static_cast<Form>(form), call));
      }
    }
  }
  kernels.erase(nullptr);
  short_kernels.erase(nullptr);
  for (const ShortKernel kernel : short_kernels) load_kernel(kernel);
  for (const Kernel kernel : kernels)
    waits_for_stream.store(load_kernel(kernel).ptxVersion >= 90, std::memory_order_relaxed);
}

void enqueue_collective(const calls::Collective& call, const OnStream& on, Buffers buffers) {
  const runtime::Session& session = runtime::ensure_session();
  const abi::State& state = session.state();
  const abi::TeamState& team = session.team(call.team);
  const detail::Arguments arguments = arguments_of(call);
  check_place(on);
  check_types(call);
  const bool any_private = check_buffers(session, call, arguments, buffers);

  const runtime::StreamShare& share = session.stream_share(call.team);
  const int channels = std::min(on.max_blocks, OnStream::kChannels - on.channel);
  const bool multiplies = call.reduction.op == Operator::premultiplied_sum;
  const bool mapped = (team.routes & abi::kMapped) != 0 && !may_be_staged(team, arguments, state.tuning);
  // A barrier completes puts over the network, even on a team that has no use for it.
  const bool quick =
      mapped && team.pe_stride != 0 && !(call.kind == Kind::barrier && state.network != nullptr);
  const auto most_blocks = std::min<uint32_t>(channels, most_blocks_within(share, call.team == 0));
  const uint32_t first_rows = abi::mailbox_of(team, 0, on.channel).rows;
  const Plan plan = plan_for({
      .message = {call.kind, abi::Scope::stream, arguments.bytes, static_cast<uint32_t>(team.size),
                  first_rows + (most_blocks - 1) * (share.area.stream_rows - 1)},
      .tuning = session.settings().stream_tuning(team.size),
      .lines_serve = mapped && !multiplies && kernel_for(Form::one_shot, call) != nullptr,
      .pull_serves = !any_private && can_pull(call, team, arguments.bytes),
      .needs_scratch = any_private || multiplies,
      .on_switch = mapped && is_on_switch(session, call, arguments),
      .first_rows = first_rows,
      .stream_rows = share.area.stream_rows,
      .scratch_bytes = share.area.scratch_per_channel * channels,
      .most_blocks = most_blocks,
      .most_threads = share.threads,
  });

  const Kernel kernel = kernel_for(plan.algorithm, call, quick);
  const bool staged =
      (team.routes & (abi::kEndpoints | abi::kForceBulk)) != 0 && kernel == kernel_for(Form::any_route, call);
  const auto [room, hands_on_at_once] = footprint_of(plan, share, call.team == 0);
  const KernelCall kernel_call{
      .shape = team,
      .team = call.team,
      .channel = on.channel,
      .stream_cell = static_cast<uint32_t>((share.offset + share.area.stream_offset) / abi::kCellBytes),
      .stream_rows = share.area.stream_rows,
      .dst = call.dst,
      .src = call.src,
      .count = call.count,
      .bytes = arguments.bytes,
      .part_bytes = plan.part_bytes,
      .element_bytes = arguments.element_bytes,
      .root = call.root,
      .kind = call.kind,
      .type = call.type,
      .op = call.reduction.op,
      .hands_on_at_once = hands_on_at_once,
      .staging_bytes = staged ? plan.threads * kStagingBytesPerThread : 0,
      .scratch_bytes = plan.scratch_bytes,
      .scratch = state.local + share.offset + share.area.scratch_offset +
                 share.area.scratch_per_channel * on.channel,
      .factor = call.reduction.factor,
      .dst_stride = call.dst_stride,
      .src_stride = call.src_stride,
      .splits = call.splits,
      .state = state,
  };

  const Claim claim{Claim::channels,       call.team, on.channel,
                    on.channel + channels, room,      hands_on_at_once ? room : 0};
  Turn turn({&claim, 1}, on.stream);
  abi::Call traced = detail::call_of(call.kind, abi::Scope::stream, call.root);
  traced.type = call.type;
  traced.op = call.reduction.op;
  StreamSpan span(session, trace_collective(session, traced, call.team, on.channel, arguments.bytes),
                  on.stream);
  const bool early = session.settings().early_launch;
  if (const auto brief = mapped ? short_launch_of(kernel_call, plan, state, team) : std::nullopt) {
    launch(brief->kernel, brief->call, plan, 0, early, on.stream);
  } else {
    launch(kernel, kernel_call, plan, kernel_call.staging_bytes, early, on.stream);
  }
  span.end(record_of(state, call.team, on.channel));
  turn.end();
}

}  // namespace heddle::host
