// How the algorithms that use the mailbox cut a message: into *pieces* that fit a round, and those into
// *units*, which is what a thread moves at once: the elements that fill a line, or one larger element.
#pragma once

#include <heddle/algorithms/collective.cuh>
#include <heddle/primitives/pack_access.cuh>

namespace heddle::detail {

/// The largest element that the mailbox carries as part of a message.
inline constexpr uint32_t kLargestMailboxElement = 32;

template <class T>
inline constexpr uint32_t kUnitElements = kLinePayload % sizeof(T) == 0 ? kLinePayload / sizeof(T) : 1;
template <class T>
using Unit = Values<T, kUnitElements<T>>;

/// Where a unit lies in a buffer, in elements. `left` is how many there are from it on, which may be none.
struct Place {
  uint64_t index;
  int left;

  HEDDLE_DEVICE Place only_if(bool wanted) const { return {index, wanted ? left : 0}; }
  HEDDLE_DEVICE Place at_most(int elements) const { return {index, left < elements ? left : elements}; }
  HEDDLE_DEVICE Place after(int elements) const { return {index + elements, left - elements}; }
};

/// The part of a message that one round moves.
template <class T>
struct Piece {
  static_assert(sizeof(T) <= kLargestMailboxElement, "the mailbox takes elements of up to 32 bytes");

  uint64_t first;
  uint32_t count;

  /// One at least, so that the members meet even over an empty message.
  HEDDLE_DEVICE uint32_t units() const { return count == 0 ? 1 : (count - 1) / kUnitElements<T> + 1; }
  /// Of a unit in the block that starts at `block`.
  HEDDLE_DEVICE Place place(uint32_t unit, uint64_t block = 0) const {
    const uint32_t offset = unit * kUnitElements<T>;
    return {block + first + offset, static_cast<int>(count - offset)};
  }
};

/// Calls `visit(piece)` for pieces of up to `most_units` that cover `whole`, and once if that is empty.
template <class T, class Visit>
HEDDLE_DEVICE void for_pieces(Range whole, uint32_t most_units, Visit visit) {
  const uint64_t end = whole.first + whole.count;
  Piece<T> piece{whole.first, 0};
  HEDDLE_NO_UNROLL
  do {
    const uint32_t most = most_units * kUnitElements<T>;
    piece.count = end - piece.first < most ? static_cast<uint32_t>(end - piece.first) : most;
    visit(piece);
    piece.first += piece.count;
  } while (piece.first < end);
}

/// Whether a buffer of `count` elements is made of aligned 4-byte words, as a function's is taken to be.
template <class T, class Side>
HEDDLE_DEVICE bool is_in_words([[maybe_unused]] Side side, [[maybe_unused]] uint32_t count) {
  if constexpr (meta::is_pointer_v<Side> && kUnitElements<T> > 1 && alignof(T) < 4) {
    return (low_bits(side) | count * sizeof(T)) % 4 == 0;
  } else {
    return true;
  }
}

template <class T, class Source>
HEDDLE_DEVICE Values<T, 1> read_element(Source source, uint64_t index) {
  if constexpr (meta::is_pointer_v<Source>) {
    return instr::bit_cast<Values<T, 1>>(load_pack<ElementPack<T>, NoOperator>(source + index, 0));
  } else {
    return instr::bit_cast<Values<T, 1>>(static_cast<T>(source(index)));
  }
}

/// A unit from a pointer or a function. Elements past the end are zero.
/// `kInWords`: the caller has asked `is_in_words`.
template <class T, bool kInWords = false, class Source>
HEDDLE_DEVICE Unit<T> read(Source source, Place place) {
  constexpr int kElements = kUnitElements<T>;
  const uint64_t first = place.index;
  if constexpr (kElements == 1) {
    return place.left > 0 ? read_element<T>(source, first) : Unit<T>{};
  } else if constexpr (!meta::is_pointer_v<Source>) {
    uint64_t bits = 0;
    HEDDLE_UNROLL
    for (int e = 0; e < kElements; ++e) {
      if (e < place.left) bits |= uint64_t{read_element<T>(source, first + e).words[0]} << e * 8 * sizeof(T);
    }
    return {{bits}};
  } else if constexpr (kInWords || alignof(T) >= 4) {
    return {{instr::load_words(source + first, place.left * int{sizeof(T)})}};
  } else {
    const int elements = place.left < kElements ? place.left : kElements;
    if (is_in_words<T>(source + first, elements)) return read<T, true>(source, place);
    uint64_t bits = 0;
    HEDDLE_NO_UNROLL
    for (int e = elements - 1; e >= 0; --e)
      bits = bits << 8 * sizeof(T) | read_element<T>(source, first + e).words[0];
    return {{bits}};
  }
}

/// The other way. `values` are the bits of a unit's elements as `Result`.
template <class Result, bool kInWords = false, class Sink, class Bits>
HEDDLE_DEVICE void write(Sink sink, Place place, const Bits& values) {
  constexpr int kElements = sizeof(Bits) / sizeof(Result);
  const uint64_t first = place.index;
  if constexpr (!meta::is_pointer_v<Sink>) {
    HEDDLE_UNROLL
    for (int e = 0; e < kElements; ++e) {
      if (e < place.left) sink(first + e, element_of<Result>(values, e));
    }
  } else if constexpr (kElements == 1) {
    if (place.left > 0) store_pack(sink + first, 0, instr::bit_cast<ElementPack<Result>>(values));
  } else if constexpr (kInWords || alignof(Result) >= 4) {
    instr::store_words(sink + first, place.left * int{sizeof(Result)}, values.words[0]);
  } else {
    const int elements = place.left < kElements ? place.left : kElements;
    if (is_in_words<Result>(sink + first, elements)) return write<Result, true>(sink, place, values);
    uint64_t bits = values.words[0];
    HEDDLE_NO_UNROLL
    for (int e = 0; e < elements; ++e, bits >>= 8 * sizeof(Result))
      store_pack(sink + first + e, 0, element_of<ElementPack<Result>>(bits, 0));
  }
}

}  // namespace heddle::detail
