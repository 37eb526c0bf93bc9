// A collective on tiles, on a team that spans the network; two_levels.cuh is the same for buffers.
//   1. A root tells the others its extents, since its own tile may mask the shared one.
//   2. A reduction leaves each *part* of the rows with one member, its *holder*: by a chain whose elements
//   are
//      rows, or else that member gathers the operands. A wide tile goes down the chain in *bands* of columns.
//   3. A holder writes its part to all in its domain, and to one member of each other.
//   4. Those write it to the others there.
// The members meet before step 2, and after each of the last two.
#pragma once

#include <heddle/algorithms/chain.cuh>
#include <heddle/algorithms/tile_parts.cuh>
#include <heddle/channel/network_mailbox.cuh>
#include <heddle/routes/network_tiles.cuh>

namespace heddle::detail::network {

/// One group's way through the steps. It lives on the stack, and has no type, so a file has the code once.
struct TileSteps {
  Tile<char> dst;
  Tile<const char> src;
  Runs runs;  ///< of the piece or the write at hand
  Team team;
  int rank;
  int root;
  Share share;
  abi::Kind kind;

  bool forwards = false;  ///< in step 4
  uint32_t parts = 0;
  const abi::Grouping* holders = nullptr;  ///< the last group of these, after a chain
  uint32_t band = 0;                       ///< its first column
  uint32_t part = 0;
  uint32_t turn = 0;  ///< among the members that get it

  HEDDLE_DEVICE TilePair<char> tiles_of_block(int member = 0) const {
    return rows_of(tiles_from(member, kind, dst, src, runs.element_bytes), share);
  }
};

/// Step 1.
template <class Rounds>
HEDDLE_DEVICE void take_extents_of_root(Rounds& rounds, TileSteps& s) {
  using Extents = Values<int, 2>;
  rounds.template next_round<false>();
  const Slots slots(rounds.members(), rounds.progress().epoch, sizeof(Extents));
  const int own[] = {least(s.dst.rows, s.src.rows), least(s.dst.columns, s.src.columns)};
  if (rounds.group().rank() == 0) slots.write(s.rank, 0, instr::bit_cast<Extents>(own));
  slots.share<Build::lean>(rounds, s.root);
  const auto of_root = slots.read<Extents>(s.root, 0);
  s.dst.rows = s.src.rows = element_of<int>(of_root, 0);
  s.dst.columns = s.src.columns = element_of<int>(of_root, 1);
}

/// Makes the chain's elements the rows of a band, of which a piece holds 16 at least.
HEDDLE_LEAN_OUTLINE void cut_into_bands(const TileSteps& s, Chain& chain) {
  const Tile<char> tile = s.tiles_of_block().dst;
  const uint32_t widest = Chain::kPieceBytes / 16 / chain.partial_bytes;
  const auto columns = static_cast<uint32_t>(greatest(tile.columns, 1));
  const uint32_t bands = (columns - 1) / widest + 1;
  const uint32_t width = bands == 1 ? columns : least(widest, (columns / bands | 15) + 1);
  chain.count = tile.empty() ? 0 : tile.rows;
  chain.element_bytes *= width;
  chain.partial_bytes *= width;
}

/// After a batch of the chain. False when all bands are done.
HEDDLE_LEAN_OUTLINE bool has_more_batches(TileSteps& s, Chain& chain) {
  if (!chain.is_done()) return true;
  chain.batch = 0;
  s.band += chain.element_bytes / s.runs.element_bytes;
  return s.band < static_cast<uint32_t>(s.tiles_of_block().dst.columns);
}

HEDDLE_LEAN_OUTLINE void begin_rows(TileSteps& s, const Chain& chain, const Piece& rows) {
  s.runs.tiles =
      s.tiles_of_block().part(static_cast<int64_t>(chain.at), s.band, static_cast<int>(rows.elements),
                              static_cast<int>(chain.element_bytes / s.runs.element_bytes));
}

/// The run at hand, of the chain's piece.
template <class Partial>
HEDDLE_DEVICE Piece piece_of(const Runs& runs, const Chain& chain, Piece rows) {
  rows.first_operand = runs.src();
  rows.elements = runs.count;
  rows.partials += runs.row * chain.partial_bytes + runs.column * sizeof(Partial);
  if (rows.result != nullptr) rows.result = runs.dst();
  rows.lanes = runs.lanes;
  return rows;
}

/// Finds what this member gathers where no chain is taken.
HEDDLE_LEAN_OUTLINE void begin_gather(TileSteps& s) {
  const abi::Grouping& domains = tables_of(s.team).domains;
  Share own{static_cast<uint32_t>(domains.starts[domains.own_group] + domains.own_place), s.parts};
  if (s.kind == abi::Kind::reduce_to_root) own = {};
  s.runs.tiles = rows_of(s.tiles_of_block(), own);
  if (s.kind == abi::Kind::reduce_to_root && s.rank != s.root) s.runs.tiles.dst.rows = 0;
}

/// Step 2.
template <class Rounds, abi::Kind kKind, class T, class Op>
HEDDLE_DEVICE void reduce_to_holders(Rounds& rounds, const OnTiles<kKind, T, Op>& c, TileSteps& s) {
  Chain chain = chain_for(rounds, c);
  cut_into_bands(s, chain);
  plan(chain);
  if (chain.is_taken())
    chain.strand_length = rows_in_share(chain.count, chain.strands);  // a strand is a part
  Op op = c.op;
  HEDDLE_NO_UNROLL
  do {
    rounds.meet(true);  // as in `reduce_to_owners`
    for (Piece rows; chain.is_taken() && relay_next(rounds.group(), chain, rows);) {
      for (begin_rows(s, chain, rows); next_run(s.runs);)
        combine<T>(piece_of<Wide<T, Op>>(s.runs, chain, rows), op);
    }
  } while (chain.is_taken() && has_more_batches(s, chain));

  if (chain.is_taken()) {
    s.parts = chain.strands;
    s.holders = chain.grouping;
  } else {
    begin_gather(s);
    reduce_runs<T>(s.runs, s.team, op);
  }
  rounds.group().sync();  // the writes to others divide the results among the threads in another way
}

/// Moves on to this member's next write of step 3 or 4, and gives its PE; `kNobody` at the end of the step.
/// Other domains come first, since that takes longest, and this member last.
HEDDLE_LEAN_OUTLINE int next_receiver(TileSteps& s) {
  const abi::Grouping& domains = tables_of(s.team).domains;
  const int own = domains.own_group;
  const bool has_it = s.forwards || s.kind == abi::Kind::reduce;
  const uint32_t crossings = s.forwards ? 0 : domains.groups - 1;
  HEDDLE_NO_UNROLL
  for (; s.part < s.parts; ++s.part, s.turn = 0) {
    int holder = s.kind == abi::Kind::broadcast ? s.root : domains.ranks[s.part];
    if (s.holders != nullptr) holder = worker_of(*s.holders, s.holders->groups - 1, s.part);
    if (s.forwards && domains.group_of[holder] == own) continue;
    if (s.rank != (s.forwards ? worker_of(domains, own, s.part) : holder)) continue;
    if (++s.turn > crossings + size_of(domains, own) - (has_it ? 1 : 0)) continue;

    s.runs.tiles = s.tiles_of_block(holder);
    if (s.kind != abi::Kind::fcollect) s.runs.tiles = rows_of(s.runs.tiles, {s.part, s.parts});
    if (has_it) s.runs.tiles.src = s.runs.tiles.dst;
    return pe_of(s.team, s.turn <= crossings
                             ? worker_of(domains, static_cast<int>((own + s.turn) % domains.groups), s.part)
                             : worker_of(domains, own, domains.own_place + s.turn - crossings));
  }
  s.part = 0;
  return kNobody;
}

template <class Rounds, abi::Kind kKind, class T, class Op>
HEDDLE_DEVICE void run_tiles_in_two_levels(Rounds& rounds, const OnTiles<kKind, T, Op>& c) {
  constexpr bool kToAll = kHas<kKind, Row::kDirectWritesDst>;
  const Runs runs = runs_of(rounds.group(), c.dst, c.src);
  TileSteps s{runs.tiles.dst, runs.tiles.src, runs, rounds.team(), rounds.rank(), c.root, c.share, kKind};
  s.parts = kKind == abi::Kind::broadcast ? tables_of(s.team).largest : rounds.size();
  if constexpr (kHas<kKind, Row::kRooted>) take_extents_of_root(rounds, s);
  if constexpr (kHas<kKind, Row::kReduces>) {
    reduce_to_holders(rounds, c, s);
  } else {
    rounds.meet(true);
  }
  HEDDLE_NO_UNROLL
  do {
    if constexpr (kToAll) {
      for (int pe = next_receiver(s); pe != kNobody; pe = next_receiver(s)) put_runs(s.runs, pe);
    }
    rounds.meet(true);
    s.forwards = kToAll && !s.forwards && tables_of(s.team).largest > 1;
  } while (s.forwards);
}

}  // namespace heddle::detail::network
