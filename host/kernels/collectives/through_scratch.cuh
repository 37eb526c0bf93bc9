// A direct algorithm between buffers that the other members cannot reach. Piece by piece, a block
//   1. copies the source to its symmetric scratch, if the others read that side,
//   2. runs the algorithm with the scratch for each side that they read or write, and
//   3. copies the scratch to the destination, if they wrote that side.
// The members use each other's scratch only between the algorithm's first and last meeting.
#pragma once

#include <heddle/collectives.cuh>

#include "host/kernels/collectives/any_operator.cuh"

namespace heddle::host {

/// One block's. With no bytes, the call's own buffers are symmetric and serve instead.
struct Scratch {
  char* memory;
  uint32_t bytes;

  /// The room for each of `blocks`, in whole packs.
  HEDDLE_DEVICE uint32_t bytes_for_each(int blocks) const { return bytes / blocks / 16 * 16; }
};

/// Called, since a kernel has several such copies and none is its main loop.
HEDDLE_DEVICE void copy_locally(void* dst, const void* src, uint64_t bytes) {
  detail::call<detail::Build::apart, detail::copy_bytes<false>>(detail::lanes_of(Block{}), dst, src, bytes);
}

/// Multiplies whole packs in place.
template <class T>
HEDDLE_DEVICE void multiply(T* elements, uint32_t count, double factor) {
  using Wide = detail::Wide<T, Prod>;
  struct alignas(16) Pack {
    T at[16 / sizeof(T)];
  };
  HEDDLE_NO_UNROLL
  for (const uint32_t i : share_of(Block{}, (count * sizeof(T) + 15) / 16)) {
    Pack pack = instr::load(reinterpret_cast<const Pack*>(elements) + i);
    HEDDLE_UNROLL
    for (T& element : pack.at)
      element = static_cast<T>(Prod{}(static_cast<Wide>(element), static_cast<Wide>(factor)));
    instr::store(reinterpret_cast<Pack*>(elements) + i, pack);
  }
}

template <class Algorithm, class Rounds, class C>
HEDDLE_DEVICE void run_or_shoot(Rounds& rounds, const C& c) {
  if constexpr (detail::kMayShoot<Algorithm, meta::decay_t<decltype(rounds.routes())>>) {
    if (rounds.call().algorithm == detail::network::Shots::id) return detail::network::Shots::run(rounds, c);
  }
  Algorithm::run(rounds, c);
}

template <class Algorithm, class Rounds, class C>
HEDDLE_DEVICE void through_scratch(Rounds& rounds, const C& c, Scratch scratch, double factor) {
  using namespace detail;
  using T = typename C::Element;
  constexpr abi::Kind kKind = C::kKind;
  constexpr bool kCopiesIn = kHas<kKind, Row::kDirectReadsSrc>;
  constexpr bool kCopiesOut = kKind != abi::Kind::reducescatter && Algorithm::id != abi::Algorithm::pull;
  constexpr bool kOneMessage = abi::row_of(kKind).has_one_message();
  const int blocks = kOneMessage ? 1 : rounds.size();
  const bool copies = scratch.bytes != 0;
  const uint64_t most = copies ? scratch.bytes_for_each(blocks) / sizeof(T) : c.part.count;
  T* const memory = reinterpret_cast<T*>(scratch.memory);

  uint64_t first = c.part.first;
  HEDDLE_NO_UNROLL
  do {
    C piece = c;
    piece.part = {first, least(most, c.part.first + c.part.count - first)};
    const uint64_t count = piece.part.count;
    if (copies) {
      // An algorithm finds the blocks of both sides `piece.count` elements apart. Where the caller's side has
      // blocks too, only this member's block of the scratch is ever named, and can be shifted into place.
      constexpr bool kBothInBlocks = kHas<kKind, Row::kSrcPerMember> && kHas<kKind, Row::kDstPerMember>;
      T* const shifted = memory + (kBothInBlocks ? rounds.rank() * static_cast<int64_t>(most - c.count) : 0);
      if constexpr (kKind == abi::Kind::alltoalls) {
        piece.source += static_cast<int64_t>(first) * c.src_stride;
        piece.dst_stride = 1;
      } else {
        piece.source = kCopiesIn ? shifted : c.source + first;
      }
      piece.sink = kCopiesOut ? shifted : c.sink + first;
      piece.part.first = 0;
      if (!kBothInBlocks) piece.count = kOneMessage ? count : most;
    }
    if (kCopiesIn && copies) {
      HEDDLE_NO_UNROLL
      for (int b = 0; b < blocks; ++b)
        copy_locally(memory + b * most, c.source + c.block(b) + first, count * sizeof(T));
      if constexpr (is_float<T> && !meta::is_same_v<typename C::Operator, Sum>) {
        if (id_of(c.op) == abi::Operator::premultiplied_sum) {
          Block::sync();  // the packs fall to other threads than copied them
          HEDDLE_NO_UNROLL
          for (int b = 0; b < blocks; ++b) multiply(memory + b * most, count, factor);
        }
      }
      rounds.note_writes();
    }

    run_or_shoot<Algorithm>(rounds, piece);

    if (kCopiesOut && copies && (kKind != abi::Kind::reduce_to_root || rounds.rank() == c.root)) {
      HEDDLE_NO_UNROLL
      for (int b = 0; b < blocks; ++b) {
        if constexpr (kKind == abi::Kind::alltoalls) {
          for (const uint32_t i : share_of(Block{}, count))
            store_pack(c.sink + static_cast<int64_t>(c.block(b) + first + i) * c.dst_stride, 0,
                       load_pack<T, NoOperator>(memory + b * most + i, 0));
        } else {
          copy_locally(c.sink + c.block(b) + first, memory + b * most, count * sizeof(T));
        }
      }
      Block::sync();  // the scratch is read before the next piece is copied in
    }
    first += count;
  } while (first < c.part.first + c.part.count);
}

/// Alltoallv, whose members first learn how long the longest block is, and so how many pieces there are.
template <class Algorithm, class Rounds, class Count>
HEDDLE_DEVICE void through_scratch(Rounds& rounds, const detail::Alltoallv<Count>& c, Scratch scratch,
                                   double /*factor*/) {
  if (scratch.bytes == 0) return Algorithm::run(rounds, c);
  const uint64_t size = c.given.element_bytes;
  const uint64_t most = scratch.bytes_for_each(rounds.size());
  uint64_t longest = Algorithm::longest_sent(rounds, c);
  const detail::Mailbox counts = Algorithm::exchange_counts(rounds, c, longest, [] {});
  HEDDLE_NO_UNROLL
  for (int member = 0; member < rounds.size(); ++member)
    longest = detail::greatest(longest, Algorithm::remark_from(counts, member));
  longest = detail::Share{0, c.share.of}.cut({0, longest}).count;
  const uint64_t received =
      Algorithm::place_blocks(rounds, c, counts, [](int /*member*/, uint64_t /*offset*/) {});
  // This block's piece of a block of `bytes`, from `done` on.
  const auto piece_of = [&](uint64_t bytes, uint64_t done) {
    const detail::Range part = c.share.cut({0, bytes});
    return detail::Range{part.first + done, done < part.count ? detail::least(most, part.count - done) : 0};
  };

  HEDDLE_NO_UNROLL
  for (uint64_t done = 0; done < longest; done += most) {
    Algorithm::for_sent_blocks(rounds, c, received, [&](int member, const char* block, uint64_t bytes) {
      const detail::Range piece = piece_of(bytes, done);
      rounds.mover().put(member, scratch.memory + rounds.rank() * most, block + piece.first, piece.count);
    });
    rounds.meet(true);
    char* block = c.sink;
    HEDDLE_NO_UNROLL
    for (int member = 0; member < rounds.size(); ++member) {
      const uint64_t bytes = Algorithm::count_from(counts, member) * size;
      const detail::Range piece = piece_of(bytes, done);
      copy_locally(block + piece.first, scratch.memory + member * most, piece.count);
      block += bytes;
    }
    rounds.meet(false);  // the scratch and the counts are read before a member sends more
  }
  if (longest == 0) rounds.meet(false);  // likewise
}

}  // namespace heddle::host
