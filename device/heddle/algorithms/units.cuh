// How the algorithms that use the mailbox cut a message: into *pieces* that fit a round, and those into
// *units*, which is what a thread moves at once: the elements that fill some lines, or one larger element.
#pragma once

#include <heddle/algorithms/collective.cuh>

namespace heddle::detail {

/// The largest element that the mailbox carries as part of a message.
inline constexpr uint32_t kLargestMailboxElement = 32;

/// Whether `count` elements at `side` are aligned 4-byte words, as a function's are taken to be.
template <class T, class Side>
HEDDLE_DEVICE bool is_in_words([[maybe_unused]] Side side, [[maybe_unused]] uint32_t count) {
  if constexpr (meta::is_pointer_v<Side> && alignof(T) < 4) {
    return (low_bits(side) | count * sizeof(T)) % 4 == 0;
  } else {
    return true;
  }
}

/// The part of a message that one round moves. `kShort`: it is not empty, and both buffers pass
/// `is_in_words`.
template <class T, uint32_t kUnitBytes, bool kShort = false>
struct Piece {
  static_assert(sizeof(T) <= kLargestMailboxElement, "the mailbox takes elements of up to 32 bytes");
  /// Elements lie in the same lines at every size of unit, so members need not agree on that.
  static constexpr uint32_t kElements =
      kLargestMailboxElement % sizeof(T) == 0 && sizeof(T) < kUnitBytes ? kUnitBytes / sizeof(T) : 1;
  template <class Element>
  using UnitOf = Values<Element, kElements>;
  using Unit = UnitOf<T>;

  uint64_t first;
  uint32_t count;

  /// One at least, so that the members meet even over an empty message.
  HEDDLE_DEVICE uint32_t units() const { return !kShort && count == 0 ? 1 : (count - 1) / kElements + 1; }
  /// A side from the start of a unit on.
  template <class Side>
  HEDDLE_DEVICE auto at(Side side, uint32_t unit) const {
    return from(side, first + unit * kElements);
  }
  /// The elements from the start of a unit on, which may be none or fewer.
  HEDDLE_DEVICE int left(uint32_t unit) const { return static_cast<int>(count - unit * kElements); }

  /// The unit at the start of `source`. Elements past the `left` ones are zero.
  template <bool kExists = false, class Source>
  HEDDLE_DEVICE static Unit read(Source source, int left) {
    Unit unit{};
    if constexpr (meta::is_pointer_v<Source>) {
      Word words[kWords];
      const bool ragged = is_ragged(source, left);
      HEDDLE_UNROLL
      for (int w = 0; w < kWords; ++w) {
        words[w] =
            instr::load_if((kExists && w == 0) || all_of(!ragged, w * kWordBytes < left * kElementBytes),
                           reinterpret_cast<const Word*>(source) + w);
      }
      if constexpr (kWidens) {
        for_fragments(ragged, left, [&](int w, int at) {
          words[w] |= Word{instr::load(reinterpret_cast<const Fragment*>(source) + at / alignof(T))}
                      << at % 4 * 8;
        });
      }
      unit = instr::bit_cast<Unit>(words);
    } else {
      Values<T, 1> elements[kElements] = {};
      HEDDLE_UNROLL
      for (int e = 0; e < int{kElements}; ++e) {
        if (e < left)
          elements[e] = instr::bit_cast<Values<T, 1>>(static_cast<T>(source.function(source.first + e)));
      }
      unit = instr::bit_cast<Unit>(elements);
    }
    return unit;
  }

  /// The same from the start of the message. Lanes past the end of a short one read its last unit again,
  /// since a branch around their loads would cost as much as twenty instructions.
  template <class Source>
  HEDDLE_DEVICE Unit read_unit(Source source, uint32_t unit) const {
    constexpr bool kClamps = kShort && meta::is_pointer_v<Source>;
    if constexpr (kClamps) unit = least(unit, units() - 1);
    return read<kClamps>(at(source, unit), left(unit));
  }

  /// The other way. A function may take its elements as a wider `Result`.
  template <class Result, class Sink>
  HEDDLE_DEVICE static void write(Sink sink, int left, const UnitOf<Result>& unit) {
    if constexpr (meta::is_pointer_v<Sink>) {
      const bool ragged = is_ragged(sink, left);
      HEDDLE_UNROLL
      for (int w = 0; w < kWords; ++w) {
        instr::store_if(all_of(!ragged, w * kWordBytes < left * kElementBytes),
                        reinterpret_cast<Word*>(sink) + w, element_of<Word>(unit, w));
      }
      if constexpr (kWidens) {
        for_fragments(ragged, left, [&](int w, int at) {
          instr::store(reinterpret_cast<Fragment*>(sink) + at / alignof(T),
                       static_cast<Fragment>(element_of<Word>(unit, w) >> at % 4 * 8));
        });
      }
    } else {
      HEDDLE_UNROLL
      for (int e = 0; e < int{kElements}; ++e) {
        if (e < left) sink.function(sink.first + e, element_of<Result>(unit, e));
      }
    }
  }

 private:
  /// Narrow elements move in words too, unless a unit is *ragged*: not aligned to those, or not made of them.
  static constexpr bool kWidens = alignof(T) < 4 && sizeof(Unit) % 4 == 0;
  using Fragment = instr::Word<word_for(alignof(T))>;
  using Word = meta::conditional_t<kWidens, uint32_t, Fragment>;
  static constexpr int kElementBytes = sizeof(T);
  static constexpr int kWordBytes = sizeof(Word);
  static constexpr int kWords = sizeof(Unit) / sizeof(Word);

  HEDDLE_DEVICE static bool is_ragged(const T* buffer, int left) {
    return kWidens && !kShort && !is_in_words<T>(buffer, least(left, int{kElements}));
  }
  /// Calls `visit(word, byte)` for each fragment of a ragged unit. A loop, which keeps it out of the
  /// registers.
  template <class Visit>
  HEDDLE_DEVICE static void for_fragments(bool ragged, int left, Visit visit) {
    if (!HEDDLE_UNLIKELY(ragged)) return;
    HEDDLE_UNROLL
    for (int w = 0; w < kWords; ++w) {
      HEDDLE_NO_UNROLL
      for (int at = w * kWordBytes; at < least(left * kElementBytes, (w + 1) * kWordBytes); at += alignof(T))
        visit(w, at);
    }
  }
};

/// Gives `side`, and moves it on to the next member's block. One addition, where a product would take
/// several.
template <class Side>
HEDDLE_DEVICE Side step_on(Side& side, uint64_t elements) {
  const Side current = side;
  if constexpr (meta::is_pointer_v<Side>) {
    side = instr::as_base(side + elements);
  } else {
    side.first += elements;
  }
  return current;
}

/// Calls `visit(piece)` for pieces of up to `most_units` that cover `whole`, and once if that is empty.
template <class Piece, class Visit>
HEDDLE_DEVICE void for_pieces(Range whole, uint32_t most_units, Visit visit) {
  const uint64_t end = whole.first + whole.count;
  Piece piece{whole.first, 0};
  HEDDLE_NO_UNROLL
  do {
    const uint32_t most = most_units * Piece::kElements;
    piece.count = end - piece.first < most ? static_cast<uint32_t>(end - piece.first) : most;
    visit(piece);
    piece.first += piece.count;
  } while (piece.first < end);
}

/// Calls `visit(unit, exists)` for a thread's share of `units`. A warp goes in whole or not at all.
template <class Group, class Visit>
HEDDLE_DEVICE void for_units(Group group, Sharers sharers, uint32_t units, Visit visit) {
  const uint32_t rank = group.rank();
  const uint32_t lane = rank & (sharers.abreast() - 1);
  // Lanes share units only if one turn takes them all.
  HEDDLE_NO_UNROLL
  for (uint32_t unit = (rank / kWarpSize * kWarpSize >> sharers.bits) + lane; unit - lane < units;
       unit += group.size())
    visit(unit, unit < units);
}
template <class Group, class Visit>
HEDDLE_DEVICE void for_units(Group group, uint32_t units, Visit visit) {
  for_units(group, Sharers::none(), units, visit);
}

/// A source that is a function is called once for each element, so no lanes share its units.
template <class Unit, class Source, class Rounds>
HEDDLE_DEVICE Sharers sharers_for([[maybe_unused]] const Rounds& rounds, [[maybe_unused]] uint32_t units) {
  if constexpr (meta::is_pointer_v<Source>) return Sharers::of<Unit>(rounds.group(), rounds.size(), units);
  if constexpr (!meta::is_pointer_v<Source>) return Sharers::none();
}

}  // namespace heddle::detail
