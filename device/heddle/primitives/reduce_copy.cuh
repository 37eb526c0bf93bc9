// Reduce-copy: combines N sources element by element and writes the result to M destinations.
//   1. Find the widest pack that all addresses allow.
//   2. Move the elements before and after the aligned body one by one.
//   3. Move the body in such packs, with many loads in flight in each thread.
#pragma once

#include <heddle/core/apart.cuh>
#include <heddle/core/groups.cuh>
#include <heddle/primitives/member_rows.cuh>

namespace heddle {
namespace detail {

/// A thread's place among those that share a move. Threads, unlike wider groups, take adjacent packs.
template <bool kAlone>
struct Lanes {
  static constexpr uint32_t kAbreast = kAlone ? 1 : kWarpSize;
  /// Registers for data: what a kernel of 64 has left beside its addresses and counters.
  static constexpr int kDataRegisters = 24;
  static constexpr int kMostSourcesAtOnce = 4;
  static constexpr int kMostCombinedPacks = 2;
  static constexpr bool kTakesRows = true;
  uint32_t rank;
  uint32_t size;
};

/// A stream kernel has no work of its own, and many threads with a pack each. So it waits for all sources at
/// once.
struct StreamLanes : Lanes<false> {
  static constexpr int kDataRegisters = 40;
  static constexpr int kMostSourcesAtOnce = abi::kSmallTeam;
  static constexpr int kMostCombinedPacks = 1;
  static constexpr bool kTakesRows = false;
};
HEDDLE_DEVICE StreamLanes lanes_of(StreamBlock block) { return {{block.rank(), block.size()}}; }

template <bool kAlone>
HEDDLE_DEVICE Lanes<kAlone> lanes_of(Lanes<kAlone> lanes) {
  return lanes;
}
template <class Group>
HEDDLE_DEVICE auto lanes_of(Group group) {
  return Lanes<Group::scope == abi::Scope::thread>{group.rank(), group.size()};
}

/// Loads `kUnroll` packs, `kStride` bytes apart, as far as `left` bytes reach.
template <uint32_t kStride, class Op, class P, int kUnroll, class Address>
HEDDLE_DEVICE void load_packs(P (&packs)[kUnroll], Address address, uint64_t at, uint32_t left) {
  HEDDLE_UNROLL
  for (int u = 0; u < kUnroll; ++u) {
    if (u * kStride < left) packs[u] = load_pack<P, Op>(address, at + u * kStride);
  }
}

/// The same from every source, combined in order.
template <uint32_t kStride, class L, class T, class Op, class P, int kUnroll, class Sources>
HEDDLE_DEVICE void combine_packs(Accumulator<T, Op, P> (&totals)[kUnroll], const Sources& sources,
                                 uint64_t at, uint32_t left, Op& op) {
  constexpr int kRoom = (L::kDataRegisters - kUnroll * Accumulator<T, Op, P>::kRegisters) /
                        (kUnroll * int{(sizeof(P) + 3) / 4});
  constexpr int kBatch = kIsSingle<Sources> || kRoom < 1 || sizeof(P) < 16
                             ? 1
                             : (kRoom < L::kMostSourcesAtOnce ? kRoom : L::kMostSourcesAtOnce);
  int source = 0;
  HEDDLE_NO_UNROLL
  do {
    P batch[kBatch][kUnroll] = {};
    HEDDLE_UNROLL
    for (int b = 0; b < kBatch; ++b) {
      const bool exists = b == 0 || source + b < sources.size();
      load_packs<kStride, Op>(batch[b], sources[exists ? source + b : 0], at, exists ? left : 0);
    }
    if constexpr (kBatch > 1) source = after_all(batch, source);
    HEDDLE_UNROLL
    for (int b = 0; b < kBatch; ++b) {
      if (b != 0 && source + b >= sources.size()) break;
      HEDDLE_UNROLL
      for (int u = 0; u < kUnroll; ++u) {
        if (kIsSingle<Sources> || (b == 0 && source == 0)) {
          totals[u].start(batch[b][u]);
        } else if constexpr (!kIsSingle<Sources>) {
          if (is_builtin<Op> || u * kStride < left) totals[u].add(op, batch[b][u]);
        }
      }
    }
    source += kBatch;
  } while (source < sources.size());
}

/// Moves bytes [begin, end) in packs of type P. Each run of 32 threads takes `kUnroll` rows of 32 packs, so
/// that accesses coalesce and a thread's packs lie at constant offsets.
template <class T, class P, int kUnroll, class L, class Sources, class Destinations, class Op>
HEDDLE_DEVICE void move_packs(L lanes, const Sources& sources, const Destinations& destinations,
                              uint64_t begin, uint64_t end, Op& op) {
  constexpr uint32_t kAbreast = L::kAbreast;
  constexpr bool kAlone = kAbreast == 1;
  constexpr uint32_t kStride = kAbreast * sizeof(P);
  constexpr uint32_t kSkipped = (kUnroll - 1) * kStride;  // from the end of a run's first row to the next run
  uint32_t lane = lanes.rank;
  HEDDLE_NO_UNROLL
  for (uint64_t at = begin + uint64_t{lane} * sizeof(P);;
       at += uint64_t{kAlone ? 1 : lanes.size} * sizeof(P)) {
    at += uint64_t{lane / kAbreast} * kSkipped;
    lane = lane % kAbreast + (kAlone ? 1 : lanes.size);
    if (at >= end) return;
    const uint32_t left = end - at < kUnroll * kStride ? static_cast<uint32_t>(end - at) : kUnroll * kStride;
    Accumulator<T, Op, P> totals[kUnroll] = {};
    if constexpr (kIsFunction<Destinations> || !kIsSingle<Sources>)
      combine_packs<kStride, L>(totals, sources, at, left, op);
    if constexpr (kIsFunction<Destinations>) {
      HEDDLE_UNROLL
      for (int u = 0; u < kUnroll; ++u) {
        if (u * kStride < left) consume(destinations, at + u * kStride, totals[u]);
      }
    } else {
      P packs[kUnroll] = {};
      if constexpr (kIsSingle<Sources>) {
        load_packs<kStride, Op>(packs, sources[0], at, left);
      } else {
        HEDDLE_UNROLL
        for (int u = 0; u < kUnroll; ++u) packs[u] = totals[u].result();
      }
      HEDDLE_NO_UNROLL
      for (int d = 0; d < destinations.size(); ++d) {
        const auto address = destinations[d];
        HEDDLE_UNROLL
        for (int u = 0; u < kUnroll; ++u) {
          if (u * kStride < left) store_pack(address, at + u * kStride, packs[u]);
        }
      }
    }
  }
}

/// One pack of every source, combined, with as little code and as few registers as can be. A lone source's
/// bits stay as they are.
template <class T, class P, class Sources, class Op>
HEDDLE_DEVICE P combine_one(Accumulator<T, Op, P>& total, const Sources& sources, uint64_t at, Op& op) {
  const P first = load_pack<P, Op>(sources[0], at);
  total.start(first);
  if constexpr (kIsSingle<Sources>) {
    return first;
  } else {
    HEDDLE_NO_UNROLL
    for (int s = 1; s < sources.size(); ++s) total.add(op, load_pack<P, Op>(sources[s], at));
    return total.result();
  }
}

template <class T, class P, class Sources, class Destinations, class Op>
HEDDLE_DEVICE void move_one(const Sources& sources, const Destinations& destinations, uint64_t at, Op& op) {
  Accumulator<T, Op, P> total;
  [[maybe_unused]] const P element = combine_one(total, sources, at, op);
  if constexpr (kIsFunction<Destinations>) {
    consume(destinations, at, total);
  } else {
    HEDDLE_NO_UNROLL
    for (int d = 0; d < destinations.size(); ++d) store_pack(destinations[d], at, element);
  }
}

/// The switch writes whole words, and anything less costs it two atomics. So narrow elements that are out of
/// step with their destination are gathered into its words.
template <class T, class L, class Sources, class Op>
HEDDLE_DEVICE void gather_words(L lanes, const Sources& sources, Multicast<T> destination, uint64_t bytes,
                                Op& op) {
  const uint32_t before = low_bits(destination) % 4;
  const Multicast<uint32_t> words(word_at<uint32_t>(destination.get(), 0 - uint64_t{before}));
  HEDDLE_NO_UNROLL
  for (uint64_t word = lanes.rank; word * 4 < before + bytes; word += lanes.size) {
    uint32_t bits = 0;
    uint32_t mask = 0;
    HEDDLE_UNROLL
    for (uint32_t inside = 0; inside < 4; inside += sizeof(T)) {
      const uint64_t at = word * 4 + inside - before;  // wraps in front of the first element
      Accumulator<T, Op, ElementPack<T>> total;
      if (at >= bytes) continue;
      bits |= uint32_t{combine_one(total, sources, at, op).words[0]} << inside * 8;
      mask |= ((1U << sizeof(T) * 8) - 1) << inside * 8;
    }
    if (mask == ~0U) multimem_store(words + word, bits);
    if (mask != ~0U) store_bits(words + word, bits, mask);
  }
}

/// The bytes of one load from `Sources`. The switch reduces integers and doubles one at a time, and a pack of
/// several such loads would leave gaps between the lanes of each.
template <class Sources, class Op>
inline constexpr int kWidestLoad = 16;
template <class T, class Op>
inline constexpr int kWidestLoad<Single<Multicast<T>>, Op> =
    sizeof(T) == 8 ? 8 : kSwitchWidth<meta::remove_cv_t<T>, Op, 16>;

/// Packs per thread and turn, unless the caller asks for another number.
template <class L, class T, class Op, class P, class Sources>
inline constexpr int kUnrollFor =
    sizeof(P) > 16
        ? 1
        : (kIsSingle<Sources>
               ? 4
               : (Accumulator<T, Op, P>::kRegisters > 4 ? 1 : (sizeof(P) < 16 ? 2 : L::kMostCombinedPacks)));

/// From the switch to one address. A load there takes longest, and needs no registers for a total.
template <class Sources, class Destinations>
inline constexpr bool kDrainsSwitch = false;
template <class T, class Address>
inline constexpr bool kDrainsSwitch<Single<Multicast<T>>, Single<Address>> = true;
/// From one pointer to one address, or to members.
template <class Sources, class Destinations>
inline constexpr bool kIsPlainCopy = false;
template <class T, class Address>
inline constexpr bool kIsPlainCopy<Single<T*>, Single<Address>> = true;
template <class T, class Element>
inline constexpr bool kIsPlainCopy<Single<T*>, MemberCopies<Element>> = true;
/// Of 16 bytes, for either. Loaded in words, 8 would take a kernel beyond 64 registers.
template <int kLoadBytes>
inline constexpr int kPacksInRows = kLoadBytes == 4 ? 6 : 8;

template <class T, class P, int kAsked, class L, class Sources, class Destinations, class Op>
HEDDLE_DEVICE void move_as(L lanes, const Sources& sources, const Destinations& destinations, uint64_t begin,
                           uint64_t end, Op& op) {
  move_packs<T, P, (kAsked > 0 ? kAsked : kUnrollFor<L, T, Op, P, Sources>)>(lanes, sources, destinations,
                                                                             begin, end, op);
}

template <int kUnroll = 0, class L, class Sources, class Destinations, class Op>
HEDDLE_DEVICE void reduce_copy_on(L lanes, const Sources& sources, const Destinations& destinations,
                                  uint64_t count, Op op) {
  using T = ElementOf<Sources>;
  if constexpr (!kIsFunction<Destinations>) {
    static_assert(meta::is_same_v<T, ElementOf<Destinations>>,
                  "sources and destinations must have one element type");
  }
  if (sources.size() <= 0 || destinations.size() <= 0) return;
  const uint64_t bytes = count * sizeof(T);
  if constexpr (kFitsOneWord<T> && alignof(T) < 16) {
    // Peeling whole elements aligns all addresses at once only as far as their low bits agree.
    const uint32_t first = low_bits(sources[0]);
    const uint32_t skew = skew_of(sources, first) | skew_of(destinations, first) | (first % sizeof(T));
    constexpr uint32_t kNarrow = sizeof(T) < 4 ? 4 : sizeof(T);
    constexpr int kLoad = kWidestLoad<Sources, Op>;
    constexpr bool kChoosesRows = kUnroll == 0 && L::kTakesRows;
    constexpr bool kInRows =
        kDrainsSwitch<Sources, Destinations> || (kChoosesRows && kIsPlainCopy<Sources, Destinations>);
    const bool may_be_wide = !kInRows || all_of(lanes.size >= L::kAbreast, bytes < kRowBytesEnd<Pack<kLoad>>);
    const uint32_t width = skew % 16 == 0 && may_be_wide ? 16 : kNarrow;
    const uint32_t head = (0 - first) & (width - 1);
    if (skew % width == 0 && width > alignof(T) && head + width <= bytes) {
      const uint32_t tail = static_cast<uint32_t>(bytes - head) & (width - 1);
      const uint64_t end = bytes - tail;
      HEDDLE_NO_UNROLL
      for (uint32_t loose = lanes.rank * sizeof(T); loose < head + tail; loose += lanes.size * sizeof(T)) {
        move_one<T, ElementPack<T>>(sources, destinations, loose < head ? loose : end + (loose - head), op);
      }
      if constexpr (alignof(T) < kNarrow && kNarrow < 16) {
        if (width != 16)
          return move_as<T, Pack<kNarrow>, kUnroll>(lanes, sources, destinations, head, end, op);
      }
      if constexpr (kChoosesRows && kCombinesMembers<Sources, Destinations, Op>) {
        if (combine_members<T>(lanes, sources, destinations, head, end, op)) return;
      }
      if constexpr (kInRows) {
        lanes.size -= lanes.size % L::kAbreast;
        if (lanes.rank >= lanes.size) return;
        if constexpr (kDrainsSwitch<Sources, Destinations>) {
          return move_rows<Pack<kLoad>, (kUnroll > 0 ? kUnroll : kPacksInRows<kLoad>)*16 / kLoad, Op>(
              lanes, advanced(sources[0], head), advanced(destinations[0], head), end - head);
        } else {
          return copy_rows<T>(lanes, sources, destinations, head, end);
        }
      } else {
        constexpr int kLoads =
            (kUnroll > 0 || kLoad == 16 ? kUnroll : kUnrollFor<L, T, Op, Pack<16>, Sources>)*16 / kLoad;
        return move_as<T, Pack<kLoad>, kLoads>(lanes, sources, destinations, head, end, op);
      }
    }
  }
  if constexpr (meta::is_same_v<Destinations, Single<Multicast<T>>> && sizeof(T) < 4 &&
                alignof(T) == sizeof(T)) {
    gather_words(lanes, sources, destinations[0], bytes, op);
  } else {
    move_as<T, ElementPack<T>, kUnroll>(lanes, sources, destinations, 0, bytes, op);
  }
}

/// What a copy keeps in flight where it has 32 registers.
inline constexpr int kFewPacks = 4;

/// `copy_to` for one destination and any type.
template <bool kAlone, int kUnroll = kFewPacks>
HEDDLE_DEVICE void copy_bytes(Lanes<kAlone> lanes, void* dst, const void* src, uint64_t bytes) {
  reduce_copy_on<kUnroll>(lanes, as_side(static_cast<const char*>(src)), as_side(static_cast<char*>(dst)),
                          bytes, NoOperator{});
}

}  // namespace detail

/// destinations[j][i] = sources[0][i] op sources[1][i] op ..., in that order, for i below `count`.
/// A side is a pointer, a Multicast address, or what `strided`, `indexed` or `over` returns; a multicast
/// source is reduced by the switch. A destination may equal a source but not overlap it otherwise. Every
/// thread of `group` calls it. It neither synchronises nor fences. `kUnroll` is the number of packs that a
/// thread loads from each source at once; 0 chooses.
template <int kUnroll = 0, class Group, class Sources, class Destinations, class Op>
HEDDLE_DEVICE void reduce_copy(Group group, Sources sources, Destinations destinations, size_t count, Op op) {
  HEDDLE_REQUIRE_GROUP(Group);
  auto lanes = detail::lanes_of(group);
  if constexpr (Group::scope == abi::Scope::grid) {
    lanes.size = detail::least(lanes.size, detail::kMostRowThreads);
    if (lanes.rank >= lanes.size) return;
  }
  auto from = detail::as_side(sources);
  auto to = detail::as_side(destinations);
  detail::inline_late<detail::reduce_copy_on<kUnroll, decltype(lanes), decltype(from), decltype(to), Op>>(
      lanes, from, to, count, op);
}

/// N sources to one local destination.
template <int kUnroll = 0, class Group, class Sources, class T, class Op = Sum>
HEDDLE_DEVICE void reduce_to(Group group, Sources sources, T* destination, size_t count, Op op = {}) {
  reduce_copy<kUnroll>(group, sources, destination, count, op);
}

/// One source to N destinations, bit for bit.
template <int kUnroll = 0, class Group, class T, class Destinations>
HEDDLE_DEVICE void copy_to(Group group, const T* source, Destinations destinations, size_t count) {
  reduce_copy<kUnroll>(group, source, destinations, count, detail::NoOperator{});
}

}  // namespace heddle
