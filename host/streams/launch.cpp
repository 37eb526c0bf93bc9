#include "host/streams/launch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <heddle/abi/helpers.hpp>

#include "base/error.hpp"
#include "host/kernels/check_cuda.hpp"
#include "host/streams/order.hpp"
#include "host/streams/short_launch.hpp"
#include "host/trace/stream_span.hpp"
#include "runtime/settings/settings.hpp"

namespace heddle::host {
namespace {

static_assert(OnStream::kChannels == abi::kStreamChannels);

std::atomic<bool> may_launch_early{false};

int channels_of(const OnStream& on) { return std::min(on.max_blocks, OnStream::kChannels - on.channel); }

}  // namespace

void refuse(const std::string& message) { throw Error(Status::invalid_value, message); }

void check_place(const OnStream& on) {
  if (on.channel < 0 || on.channel >= OnStream::kChannels) {
    refuse(fmt::format("a stream call cannot take channel {}. Use one from 0 to {}.", on.channel,
                       OnStream::kChannels - 1));
  }
  if (on.max_blocks < 1) refuse(fmt::format("max_blocks is {}. Allow one block or more.", on.max_blocks));
}

bool may_be_staged(const abi::TeamShape& team, abi::Kind kind, uint64_t bytes, const abi::Tuning& tuning) {
  const bool worth_fabric = abi::row_of(kind).has(abi::CollectiveRow::kPayload) && bytes >= tuning.fabric;
  return (team.routes & (abi::kForceBulk | abi::kForceFabric)) != 0 ||
         ((team.routes & abi::kLargeByFabric) != 0 && worth_fabric);
}

Circumstances circumstances_of(const runtime::Session& session, const calls::Collective& call,
                               const OnStream& on, uint64_t bytes) {
  const abi::TeamState& team = session.team(call.team);
  const runtime::StreamShare& share = session.stream_share(call.team);
  Circumstances c{};
  c.tuning = session.settings().stream_tuning(team.size);
  c.first_rows = abi::mailbox_of(team, 0, on.channel).rows;
  c.stream_rows = share.area.stream_rows;
  c.scratch_bytes = share.area.scratch_per_channel * channels_of(on);
  c.most_blocks = std::min<uint32_t>(channels_of(on), most_blocks_within(share, call.team == 0));
  if ((team.routes & abi::kNetwork) != 0)
    c.most_blocks = std::min(c.most_blocks, abi::blocks_over_network(call.kind, bytes, team.size));
  c.most_threads = share.threads;
  c.message = {call.kind, abi::Scope::stream, bytes, static_cast<uint32_t>(team.size),
               c.first_rows + (c.most_blocks - 1) * (c.stream_rows - 1)};
  return c;
}

KernelCall kernel_call_of(const runtime::Session& session, const calls::Collective& call, const OnStream& on,
                          const Plan& plan, bool takes_any_route) {
  constexpr uint32_t kStagingBytesPerThread = 64;
  const abi::State& state = session.state();
  const abi::TeamState& team = session.team(call.team);
  const runtime::StreamShare& share = session.stream_share(call.team);
  const bool staged = takes_any_route && (team.routes & (abi::kEndpoints | abi::kForceBulk)) != 0;
  return {
      .shape = team,
      .team = call.team,
      .channel = on.channel,
      .stream_cell = static_cast<uint32_t>((share.offset + share.area.stream_offset) / abi::kCellBytes),
      .stream_rows = share.area.stream_rows,
      .dst = call.dst,
      .src = call.src,
      .count = call.count,
      .bytes = call.count * call.element_bytes,
      .part_bytes = plan.part_bytes,
      .element_bytes = static_cast<uint32_t>(call.element_bytes),
      .root = call.root,
      .kind = call.kind,
      .type = call.type,
      .op = call.reduction.op,
      .hands_on_at_once = footprint_of(plan, share, call.team == 0).hands_on_at_once,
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
}

void in_turn(const runtime::Session& session, const KernelCall& call, const OnStream& on, const Plan& plan,
             const std::function<void()>& enqueue) {
  const auto [room, hands_on_at_once] = footprint_of(plan, session.stream_share(call.team), call.team == 0);
  const Claim claim{Claim::channels,
                    call.team,
                    on.channel,
                    on.channel + channels_of(on),
                    room,
                    hands_on_at_once ? room : 0};
  Turn turn({&claim, 1}, on.stream);
  abi::Call traced = detail::call_of(call.kind, abi::Scope::stream, call.root);
  traced.type = call.type;
  traced.op = call.op;
  StreamSpan span(session, trace_collective(session, traced, call.team, on.channel, call.bytes), on.stream);
  enqueue();
  span.end(record_of(call.state, call.team, on.channel));
  turn.end();
}

void allow_early_launches(bool allowed) { may_launch_early.store(allowed, std::memory_order_relaxed); }

void launch_untyped(const runtime::Session& session, const void* kernel, const void* argument,
                    LaunchShape shape, cudaStream_t stream) {
  // A launch takes longer than a small collective, so it overlaps the kernel before it.
  cudaLaunchAttribute overlap{cudaLaunchAttributeProgrammaticStreamSerialization, {}, {}};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const bool early = session.settings().early_launch && may_launch_early.load(std::memory_order_relaxed);
  const cudaLaunchConfig_t config{shape.blocks, shape.threads, shape.shared_bytes,
                                  stream,       &overlap,      early ? 1U : 0U};
  void* arguments[] = {const_cast<void*>(argument)};
  check_cuda(cudaLaunchKernelExC(&config, kernel, arguments), "launching a stream kernel");
}

}  // namespace heddle::host
