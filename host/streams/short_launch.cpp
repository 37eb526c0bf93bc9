#include "host/streams/short_launch.hpp"

#include <algorithm>
#include <heddle/abi/flags.hpp>

namespace heddle::host {
namespace {

using abi::Algorithm;
using abi::Kind;
using Row = abi::CollectiveRow;

constexpr uint64_t kWordBytes = 4;

bool is_made_of(uint64_t grain, const void* dst, const void* src, uint64_t bytes) {
  return bytes != 0 && (detail::number_of(dst) | detail::number_of(src) | bytes) % grain == 0;
}

bool is_sum_or_copy(abi::Operator op) { return op == abi::Operator::sum || op == abi::Operator::none; }

bool sends_lines(Algorithm algorithm) {
  return algorithm == Algorithm::one_shot || algorithm == Algorithm::two_shot;
}

/// As a kernel's `mapped_route` finds it, unless the team has outgrown its multicast object.
bool takes_switch(const KernelCall& call, Algorithm algorithm, const abi::State& state) {
  const Row row = abi::row_of(call.kind);
  if ((call.shape.routes & abi::kMulticastData) == 0) return false;
  if (sends_lines(algorithm)) return !row.has(Row::kSrcPerMember);
  // The switch sums in an order of its own.
  return !(row.has(Row::kReduces) && (state.deterministic || call.op == abi::Operator::sum_and_norm));
}

abi::ChannelState* channel_state_of(const abi::State& state, int team, int channel) {
  const uint64_t area = abi::area_start(team, state.world_area_cells, state.area_cells);
  return &reinterpret_cast<abi::AreaHead*>(state.local + area * abi::kCellBytes)->channels[channel];
}

ChannelPlace place_of(const KernelCall& call, const abi::State& state, int channel, uint32_t cell,
                      uint32_t rows) {
  return {&state.live->progress[call.team][channel],   state.local + uint64_t{cell} * abi::kCellBytes,
          channel_state_of(state, call.team, channel), record_of(state, call.team, channel),
          rows * call.shape.size * abi::kCellBytes,    channel};
}

/// Narrows a direct call to what this member moves.
void keep_own_part(ShortCall& call, Kind kind, Algorithm algorithm) {
  call.writes_to_all = algorithm == Algorithm::direct && kind != Kind::reducescatter;
  if (kind == Kind::reducescatter) call.src += call.bytes * call.rank;
  if (abi::row_of(kind).has(Row::kDstPerMember)) call.dst += call.bytes * call.rank;
  if (kind != Kind::reduce || algorithm != Algorithm::direct) return;
  const uint64_t slice = ((call.bytes - 1) / abi::kCellBytes / call.size + 1) * abi::kCellBytes;
  const uint64_t first = std::min(slice * call.rank, call.bytes);
  call.src += first;
  call.dst += first;
  call.bytes = std::min(slice, call.bytes - first);
}

void cut_into_pieces(ShortCall& call, Kind kind) {
  // Longer pieces would push each other out of L2 between their copy and their use.
  constexpr uint32_t kLongest = 256 << 10;
  // A pair pulls as few bytes as it would in slices, and so spares a release.
  call.writes_to_all = kind == Kind::reduce && call.size > 2;
  const uint32_t shares = kind == Kind::fcollect ? 1 : call.size;
  const uint32_t share = std::min(call.scratch_bytes / 2, kLongest) / shares / kPackBytes * kPackBytes;
  call.piece_bytes = call.writes_to_all ? share * shares : share;
}

}  // namespace

abi::Call* record_of(const abi::State& state, int team, int channel) {
  return channel == 0 ? &state.teams[team].last_call : &channel_state_of(state, team, channel)->call;
}

bool can_pull(const calls::Collective& call, const abi::TeamShape& team, uint64_t bytes) {
  return call.kind == Kind::reduce && call.reduction.op == abi::Operator::sum && call.dst != call.src &&
         (team.routes & (abi::kSmall | abi::kMulticastData)) == abi::kSmall &&
         is_made_of(kPackBytes, call.dst, call.src, bytes) &&
         short_direct_kernel(call.kind, call.type, team.size) != nullptr;
}

ShortCall short_call_of(const KernelCall& call, const Plan& plan, const abi::State& state,
                        const abi::TeamState& team) {
  const uint32_t area = abi::area_start(call.team, state.world_area_cells, state.area_cells);
  const abi::MailboxPlace mailbox = abi::mailbox_of(team, area, call.channel);
  const bool on_switch = takes_switch(call, plan.algorithm, state);
  const abi::Call described{.kind = call.kind,
                            .scope = abi::Scope::stream,
                            .type = call.type,
                            .op = call.op,
                            .algorithm = plan.algorithm,
                            .route = on_switch ? abi::Route::multimem : abi::Route::peer,
                            .staged = false,
                            .last_block = static_cast<uint8_t>(plan.blocks - 1),
                            .pe = call.root,
                            .epoch = 0,
                            .count = call.count,
                            .dst = detail::number_of(call.dst),
                            .src = detail::number_of(call.src)};
  return {.dst = static_cast<char*>(call.dst),
          .src = static_cast<const char*>(call.src),
          .bytes = call.bytes,
          .part_bytes = plan.part_bytes,
          .peer_step = team.pe_stride * state.pe_distance,
          .hash = detail::hash_of(described, call.element_bytes, state.local),
          .epoch_mask = state.epoch_mask,
          .size = team.size,
          .rank = team.rank,
          .team = call.team,
          .hands_on_at_once = call.hands_on_at_once,
          .writes_to_all = false,
          .to_switch = on_switch ? team.multicast - state.local : 0,
          .first = place_of(call, state, call.channel, mailbox.cell, mailbox.rows),
          .others =
              place_of(call, state, abi::kChannels + call.channel,
                       call.stream_cell + call.channel * 2 * call.stream_rows * team.size, call.stream_rows),
          .call = described,
          .scratch = call.scratch,
          .scratch_bytes = call.scratch_bytes,
          .piece_bytes = 0,
          .state = state};
}

std::optional<ShortLaunch> short_launch_of(const KernelCall& call, const Plan& plan, const abi::State& state,
                                           const abi::TeamState& team) {
  if ((team.routes & abi::kSmall) == 0 || !is_sum_or_copy(call.op)) return std::nullopt;
  const abi::MailboxPlace mailbox = abi::mailbox_of(team, 0, call.channel);
  const bool on_switch = takes_switch(call, plan.algorithm, state);

  ShortKernel kernel = nullptr;
  if (sends_lines(plan.algorithm)) {
    const uint32_t rows = plan.blocks > 1 ? std::min(mailbox.rows, call.stream_rows) : mailbox.rows;
    const bool one_round =
        std::min(plan.part_bytes, call.bytes) <= round_bytes(plan.algorithm, rows, team.size);
    // On the switch, the flags of a broadcast are counters.
    if (one_round && is_made_of(kWordBytes, call.dst, call.src, call.bytes) &&
        !(on_switch && call.kind == Kind::broadcast))
      kernel = (plan.algorithm == Algorithm::one_shot ? short_shot_kernel : short_two_shots_kernel)(
          call.kind, call.type, team.size);
  } else if (plan.algorithm == Algorithm::pull || plan.algorithm == Algorithm::direct) {
    if (!on_switch && is_made_of(kPackBytes, call.dst, call.src, call.bytes))
      kernel = short_direct_kernel(call.kind, call.type, team.size);
  } else if (plan.algorithm == Algorithm::through_scratch) {
    if (!on_switch && is_made_of(kPackBytes, nullptr, nullptr, call.bytes))
      kernel = short_scratch_kernel(call.kind, call.type, team.size,
                                    is_made_of(kPackBytes, call.dst, call.src, call.bytes));
  }
  if (kernel == nullptr) return std::nullopt;

  ShortCall result = short_call_of(call, plan, state, team);
  if (plan.algorithm == Algorithm::through_scratch) {
    cut_into_pieces(result, call.kind);
  } else if (!sends_lines(plan.algorithm)) {
    keep_own_part(result, call.kind, plan.algorithm);
  }
  return ShortLaunch{kernel, result};
}

}  // namespace heddle::host
