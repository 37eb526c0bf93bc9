// The usual moves among peers, of aligned packs by whole warps: a reduction from every member of a regular
// team, and a copy from one source. A thread has 128 bytes in flight: the fewer the sources, the more rows
// from each. Beyond the eighth source, its running total takes a part of that room. As in rows.cuh it holds
// little else, and so fits 64 registers, which the general loop of reduce-copy would not.
#pragma once

#include <heddle/primitives/rows.cuh>

namespace heddle::detail {

/// The copies of a regular team's members, in rank order. Their addresses differ in the upper half only.
struct EvenCopies {
  char* first;
  uint32_t distance;
  int copies;

  HEDDLE_DEVICE char* after(char* copy) const { return instr::add_to_upper_half(copy, distance); }
};

/// The sides that `as_even` takes, if `is_even` holds.
template <class Side>
inline constexpr bool kMayBeEven = kIsFunction<Side>;
template <class T>
inline constexpr bool kMayBeEven<Single<T*>> = true;
template <class T>
inline constexpr bool kMayBeEven<MemberCopies<T>> = true;

template <class T>
HEDDLE_DEVICE bool is_even(const MemberCopies<T>& side) {
  return all_of(side.members.is_regular(), side.first == 0);
}
template <class Side>
HEDDLE_DEVICE bool is_even(const Side& /*single*/) {
  return true;
}

template <class T>
HEDDLE_DEVICE EvenCopies as_even(const MemberCopies<T>& side) {
  return {word_at<char>(side[0], 0), side.members.pe_stride() * state().pe_distance, side.size()};
}
template <class T>
HEDDLE_DEVICE EvenCopies as_even(Single<T*> side) {
  return {word_at<char>(side.address, 0), 0, 1};
}
template <class Function>
HEDDLE_DEVICE FunctionSide<Function> as_even(const FunctionSide<Function>& side) {
  return side;
}

template <class T>
HEDDLE_DEVICE void advance(EvenCopies& side, uint64_t bytes) {
  side.first = instr::as_base(side.first + bytes);
}
template <class T>
HEDDLE_DEVICE void advance(MemberCopies<T>& side, uint64_t bytes) {
  side.symmetric = instr::as_base(advanced(side.symmetric, bytes));
}
template <class T, class Address>
HEDDLE_DEVICE void advance(Single<Address>& side, uint64_t bytes) {
  side.address = Address(instr::as_base(raw(advanced(side.address, bytes))));
}
template <class T, class Function>
HEDDLE_DEVICE void advance(FunctionSide<Function>& side, uint64_t bytes) {
  side.first += bytes / sizeof(T);
}

/// The total of fp8 would leave little room for further loads, and cost a kernel 8 registers more.
template <class T, class Op>
inline constexpr bool kCombinesLargeTeams = sizeof(Wide<T, Op>) <= 2 * sizeof(T);

/// What a thread has in flight: its pack of each row from each source. There are more than half of `kMost`
/// sources, and the rows lie `kRow` packs apart as far as `left` packs reach.
template <class T, int kMost, int kRow, class Op>
class Column {
 public:
  using P = Pack<16>;
  static constexpr int kRows = abi::kSmallTeam / kMost;

  HEDDLE_DEVICE Column(EvenCopies sources, int left) : left_(left), sources_(sources) {
    char* source = sources.first;
    HEDDLE_UNROLL
    for (int s = 0; s < kMost; ++s, source = sources.after(source)) {
      HEDDLE_UNROLL
      for (int row = 0; row < kRows; ++row) {
        packs_[s][row].words[0] = {0, 0};  // as an initializer, this would under -rdc be a weak symbol
        if (has_source(s) && has_row(row)) packs_[s][row] = load_pack<P, Op>(source, bytes_to(row));
      }
    }
  }
  HEDDLE_DEVICE bool has_arrived() const { return kMost == 1 || all_loaded(packs_); }

  HEDDLE_DEVICE void combine_into(EvenCopies destinations, Op& op) const {
    Part results[kRows][kParts];
    for_totals(op, [&](int row, int part, const Total& total) { results[row][part] = total.result(); });
    char* destination = destinations.first;
    HEDDLE_NO_UNROLL
    do {
      store_rows(destination, results);
      destination = destinations.after(destination);
    } while (--destinations.copies > 0);
  }
  /// Of a lone source, whose bits stay as they are. The members may lie anywhere.
  template <class Destinations>
  HEDDLE_DEVICE void combine_into(const Destinations& destinations, Op& /*op*/) const {
    static_assert(kMost == 1);
    int d = 0;
    HEDDLE_NO_UNROLL
    do {
      store_rows(destinations[d], packs_[0]);
    } while (++d < destinations.size());
  }
  template <class Function>
  HEDDLE_DEVICE void combine_into(const FunctionSide<Function>& consumer, Op& op) const {
    for_totals(op, [&](int row, int part, const Total& total) {
      if (has_row(row)) consume(consumer, bytes_to(row) + part * sizeof(Part), total);
    });
  }

 private:
  /// Narrow floats are combined word by word, since their totals take more registers than they do.
  static constexpr int kParts = sizeof(Wide<T, Op>) > sizeof(T) ? 4 : 1;
  using Part = Pack<sizeof(P) / kParts>;
  using Total = Accumulator<T, Op, Part>;

  HEDDLE_DEVICE static uint32_t bytes_to(int row) { return row * kRow * sizeof(P); }
  HEDDLE_DEVICE bool has_row(int row) const { return row == 0 || left_ > row * kRow; }
  HEDDLE_DEVICE bool has_source(int s) const { return s <= kMost / 2 || s < sources_.copies; }

  template <class Address, class Row>
  HEDDLE_DEVICE void store_rows(Address destination, const Row (&rows)[kRows]) const {
    HEDDLE_UNROLL
    for (int row = 0; row < kRows; ++row) {
      if (has_row(row)) store_pack(destination, bytes_to(row), instr::bit_cast<P>(rows[row]));
    }
  }

  template <class Visit>
  HEDDLE_DEVICE void for_totals(Op& op, Visit visit) const {
    constexpr bool kMayGoOn = kMost == abi::kSmallTeam && kCombinesLargeTeams<T, Op>;
    Total totals[kRows][kParts];
    HEDDLE_UNROLL
    for (int i = 0; i < kRows * kParts; ++i) {
      const int row = i / kParts;
      const int part = i % kParts;
      totals[row][part].start(element_of<Part>(packs_[0][row], part));
      HEDDLE_UNROLL
      for (int s = 1; s < kMost; ++s) {
        if (has_source(s)) totals[row][part].add(op, element_of<Part>(packs_[s][row], part));
      }
      if constexpr (!kMayGoOn) visit(row, part, totals[row][part]);
    }
    if constexpr (kMayGoOn) {
      add_further_sources(totals[0], op);
      HEDDLE_UNROLL
      for (int part = 0; part < kParts; ++part) visit(0, part, totals[0][part]);
    }
  }

  /// Those beyond `kMost`, as many at a time as fit the registers that the first have left.
  HEDDLE_DEVICE void add_further_sources(Total (&totals)[kParts], Op& op) const {
    constexpr int kTaken = kParts * Total::kRegisters + (kParts > 1 ? 4 : 0);  // widening takes some too
    constexpr int kBatch = kMost - kTaken / 4;
    char* source = instr::add_to_upper_half(sources_.first, kMost * sources_.distance);
    HEDDLE_NO_UNROLL
    for (int further = sources_.copies - kMost; further > 0; further -= kBatch) {
      P batch[kBatch][1];
      HEDDLE_UNROLL
      for (int s = 0; s < kBatch; ++s, source = sources_.after(source)) {
        batch[s][0].words[0] = {0, 0};
        if (s < further) batch[s][0] = load_pack<P, Op>(source, 0);
      }
      further = after_all(batch, further);
      HEDDLE_UNROLL
      for (int i = 0; i < kBatch * kParts; ++i) {
        if (i / kParts < further)
          totals[i % kParts].add(op, element_of<Part>(batch[i / kParts][0], i % kParts));
      }
    }
  }

  P packs_[kMost][kRows];
  int left_;
  EvenCopies sources_;
};

template <class T, int kMost, class Lanes, class Destinations, class Op>
HEDDLE_DEVICE void combine_rows(Lanes lanes, EvenCopies sources, Destinations destinations, uint64_t bytes,
                                Op& op) {
  using InFlight = Column<T, kMost, Lanes::kAbreast, Op>;
  constexpr uint64_t kPackBytes = sizeof(typename InFlight::P);
  const uint32_t first = first_pack_of<InFlight::kRows>(lanes);
  const auto turn = static_cast<int>(lanes.size * InFlight::kRows);
  advance<T>(sources, first * kPackBytes);
  advance<T>(destinations, first * kPackBytes);
  HEDDLE_NO_UNROLL
  for (auto left = static_cast<int>(bytes / kPackBytes - first); left > 0; left -= turn) {
    const InFlight column(sources, left);
    if (column.has_arrived()) column.combine_into(destinations, op);
    advance<T>(sources, turn * kPackBytes);
    advance<T>(destinations, turn * kPackBytes);
  }
}

/// Copies bytes [begin, end), which are whole aligned packs, to one address or to members. By whole warps.
template <class T, class Lanes, class Source, class Destinations>
HEDDLE_DEVICE void copy_rows(Lanes lanes, Source source, Destinations to, uint64_t begin, uint64_t end) {
  EvenCopies from = as_even(source);
  advance<T>(from, begin);
  advance<T>(to, begin);
  NoOperator none;
  combine_rows<T, 1>(lanes, from, to, end - begin, none);
}

/// Built-in operators only, since a program's own must not see the packs of missing rows.
template <class Sources, class Destinations, class Op>
inline constexpr bool kCombinesMembers = false;
template <class T, class Destinations, class Op>
inline constexpr bool kCombinesMembers<MemberCopies<T>, Destinations, Op> =
    is_builtin<Op> && kMayBeEven<Destinations>;

/// Combines bytes [begin, end), which are whole aligned packs. In an unusual case it does nothing, and gives
/// false.
template <class T, class Lanes, class Sources, class Destinations, class Op>
HEDDLE_DEVICE bool combine_members(Lanes lanes, const Sources& sources, const Destinations& destinations,
                                   uint64_t begin, uint64_t end, Op& op) {
  const bool usual = all_of(is_even(sources), is_even(destinations), sources.size() > 1,
                            kCombinesLargeTeams<T, Op> || sources.size() <= abi::kSmallTeam,
                            lanes.size % Lanes::kAbreast == 0, end < kRowBytesEnd<Pack<16>>);
  if (HEDDLE_UNLIKELY(!usual)) return false;
  EvenCopies from = as_even(sources);
  auto to = as_even(destinations);
  advance<T>(from, begin);
  advance<T>(to, begin);
  if (from.copies > 4) {
    combine_rows<T, 8>(lanes, from, to, end - begin, op);
  } else if (from.copies > 2) {
    combine_rows<T, 4>(lanes, from, to, end - begin, op);
  } else {
    combine_rows<T, 2>(lanes, from, to, end - begin, op);
  }
  return true;
}

}  // namespace heddle::detail
