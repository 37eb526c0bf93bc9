// A channel that all blocks of a grid hold together, for the dot products and norms of a solver.
#pragma once

#include <heddle/channel/grid_meeting.cuh>
#include <heddle/channel/network_mailbox.cuh>

namespace heddle {

/// Every block sends its value to every member, and polls for the values of all blocks of all members. So a
/// call costs one trip between the members, with no fence and no barrier of the grid. It orders no other
/// memory. Over the network, block 0 sends the values of all blocks at once, between two barriers of the
/// grid.
///
/// All threads of the grid open it, make every call and close it. Opening and closing are barriers of the
/// grid, whose blocks must be resident together and made of whole warps. The members have grids of one shape.
/// A value of each block must fit the channel's mailbox.
template <class RouteSet = FileRoutes>
class GridChannel {
  using OwnRoutes = Routes<route::peer | (RouteSet::kNamed & route::network), NoStaging>;
  using Rounds = detail::Rounds<Block, OwnRoutes>;
  using Slots = detail::network::Slots;

 public:
  HEDDLE_DEVICE GridChannel(Grid grid, Team team, RouteSet /*routes*/ = {})
      : grid_(grid), rounds_(open(grid, team)) {}
  HEDDLE_DEVICE ~GridChannel() {
    detail::meet_blocks(grid_, rounds_.team());  // all have loaded the progress, and read the last round
    if (grid_.block() == 0) rounds_.close();
    detail::meet_blocks(grid_, rounds_.team());  // any block may open the channel next
  }
  GridChannel(const GridChannel&) = delete;
  GridChannel& operator=(const GridChannel&) = delete;

  /// The values of all threads of all members, combined. Every thread gets the same bits, and gets them again
  /// from a grid of the same shape. T is trivially copyable, and `op` associative and commutative.
  template <class T, class Op = Sum>
  HEDDLE_DEVICE T all_reduce(const T& of_thread, Op op = {}) {
    return exchange<T>(combine_threads<0>(detail::Wide<T, Op>(of_thread), Block::size(), op), op);
  }
  /// The same for a value of each block, which all its threads pass.
  template <class T, class Op = Sum>
  HEDDLE_DEVICE T all_reduce_blocks(const T& of_block, Op op = {}) {
    Block::sync();  // the last result has been read
    return exchange<T>(detail::Wide<T, Op>(of_block), op);
  }

 private:
  HEDDLE_DEVICE static Rounds open(Grid grid, Team team) {
    const abi::Call call = detail::call_of(abi::Kind::reduce, abi::Scope::grid);
    const detail::Members members = detail::members_of(team, call);
    detail::route_of_values<OwnRoutes>(members, call);  // fails if there is none
    detail::require_whole_warps(call, team);
    detail::meet_blocks(grid, team);  // any block may have had the channel last
    Rounds rounds(Block{}, members, {}, detail::progress_if_any(team));
    rounds.open_at_once(grid.block() == 0);
    if (grid.block() == 0) rounds.confirm_claim();
    return rounds;
  }

  /// Of the first `count` threads, for all. Syncs the block once, so calls must take the two `kTurn` in turn.
  template <int kTurn, class T, class Op>
  HEDDLE_DEVICE static T combine_threads(T value, uint32_t count, Op& op) {
    __shared__ detail::Values<T, 1> of_warps[kWarpSize];
    const uint32_t lane = Block::rank() % kWarpSize;
    HEDDLE_UNROLL
    for (uint32_t steps = kWarpSize / 2; steps != 0; steps /= 2) {
      const T other = instr::from_later_lane(value, steps);
      if (detail::all_of(lane < steps, Block::rank() + steps < count)) value = op(value, other);
    }
    if (lane == 0) of_warps[Block::rank() / kWarpSize] = instr::bit_cast<detail::Values<T, 1>>(value);
    Block::sync();
    value = instr::bit_cast<T>(of_warps[0]);
    for (uint32_t warp = 1; warp * kWarpSize < count; ++warp)
      value = op(value, instr::bit_cast<T>(of_warps[warp]));
    return value;
  }

  template <class T, class Wide, class Op>
  HEDDLE_DEVICE T exchange(const Wide& of_block, Op& op) {
    // The only test of the route, since each adds to the latency between members that map each other.
    const bool by_network = RouteSet::kNetwork && HEDDLE_UNLIKELY(rounds_.members().has(abi::kNetwork));
    Wide total = by_network ? by_shot<T>(of_block, op) : by_lines<T>(of_block, op);
    total = combine_threads<1>(total, detail::least(values(), Block::size()), op);
    rounds_.end_call();
    return T(total);
  }

  HEDDLE_DEVICE uint32_t values() const { return grid_.blocks() * rounds_.size(); }

  /// This thread's share of the values, combined. `receive(member, block, exists)` is called by whole warps.
  template <class Wide, class Op, class Receive>
  HEDDLE_DEVICE Wide combine_share(Wide total, Op& op, Receive receive) const {
    const uint32_t blocks = grid_.blocks();
    HEDDLE_NO_UNROLL
    for (uint32_t i = Block::rank(); i / kWarpSize * kWarpSize < values(); i += Block::size()) {
      const auto value =
          instr::bit_cast<Wide>(receive(static_cast<int>(i / blocks), i % blocks, i < values()));
      if (i < values()) total = i < Block::size() ? value : static_cast<Wide>(op(total, value));
    }
    return total;
  }

  template <class T, class Wide, class Op>
  HEDDLE_DEVICE Wide by_lines(const Wide& of_block, Op& op) {
    const auto own = instr::bit_cast<detail::Values<Wide, 1>>(of_block);
    begin<T, Wide, Op>(abi::Route::peer, detail::lines_of(rounds_.members()));
    if (HEDDLE_UNLIKELY(rounds_.scrub_is_due())) {
      if (grid_.block() == 0) detail::scrub_anew(Block{}, rounds_.team(), rounds_.progress().epoch + 1);
      detail::meet_blocks(grid_, rounds_.team());  // the zeros before every block's lines
    }
    const detail::Mailbox mailbox = rounds_.template next_round<false>();
    HEDDLE_NO_UNROLL
    for (const int member : share_of(Block{}, rounds_.size())) mailbox.send(member, grid_.block(), own);
    if (grid_.block() == 0) rounds_.record_call();
    return combine_share(of_block, op, [&](int member, uint32_t block, bool exists) {
      return mailbox.in_step(true, detail::Sharers::none()).receive(member, block, exists, own);
    });
  }

  template <class T, class Wide, class Op>
  HEDDLE_DEVICE Wide by_shot(const Wide& of_block, [[maybe_unused]] Op& op) {
    if constexpr (!RouteSet::kNetwork) {
      return of_block;
    } else {
      using Bits = detail::Values<Wide, 1>;
      const auto own = instr::bit_cast<Bits>(of_block);
      begin<T, Wide, Op>(abi::Route::network, Slots::lines(rounds_.members()));
      rounds_.template next_round<false>();
      const auto slots = [&] {  // not held across the shot
        return Slots(rounds_.members(), rounds_.progress().epoch, grid_.blocks() * uint32_t{sizeof(Bits)});
      };
      if (Block::rank() == 0) slots().write(rounds_.rank(), grid_.block(), own);
      if (grid_.block() == 0) rounds_.record_call();
      detail::meet_blocks(grid_, rounds_.team());  // this member's slot is whole, and the last round read
      if (grid_.block() == 0) slots().share(rounds_);
      detail::meet_blocks(grid_, rounds_.team());  // hands the other slots to every block
      return combine_share(of_block, op, [&](int member, uint32_t block, bool exists) {
        return exists ? slots().template read<Bits>(member, block) : own;
      });
    }
  }

  /// `room` is in lines.
  template <class T, class Wide, class Op>
  HEDDLE_DEVICE void begin(abi::Route route, uint32_t room) {
    abi::Call call = detail::call_of(abi::Kind::reduce, abi::Scope::grid);
    call.type = type_of<T>;
    call.op = operator_of<Op>;
    call.algorithm = abi::Algorithm::values;
    call.route = route;
    call.last_block = static_cast<uint8_t>(detail::least<uint32_t>(grid_.blocks(), abi::kChannels) - 1);
    call.count = grid_.blocks();
    const uint32_t lines = grid_.blocks() * detail::kLinesOf<Wide>;
    if (HEDDLE_UNLIKELY(lines > room)) {
      call.count = room;
      detail::fail(abi::Fault::mailbox_too_small, call, rounds_.team().handle(), lines);
    }
    rounds_.begin_call(call, sizeof(T));
  }

  Grid grid_;
  Rounds rounds_;
};

}  // namespace heddle
