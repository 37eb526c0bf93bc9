// A pack of elements as it moves, and the accumulator in which packs are combined.
#pragma once

#include <heddle/primitives/operators.cuh>

namespace heddle::detail {

/// `kBytes` that move as words of `kWordBytes`: one word, unless the type's alignment forbids it.
template <int kBytes, int kWordBytes = kBytes>
struct Pack {
  static constexpr int kWords = kBytes / kWordBytes;
  using Word = instr::Word<kWordBytes>;
  Word words[kWords];
};

template <class T>
inline constexpr bool kFitsOneWord = sizeof(T) <= 16 && (sizeof(T) & (sizeof(T) - 1)) == 0;
/// One element, wherever its type may lie.
template <class T>
using ElementPack = Pack<sizeof(T), (alignof(T) < 16 ? alignof(T) : 16)>;

// A codec says how the bits in memory (Stored) are held while they are combined (Wide).

template <class T>
struct PlainCodec {
  using Stored = T;
  using Wide = T;
  HEDDLE_DEVICE static Wide widen(Stored stored) { return stored; }
  HEDDLE_DEVICE static Stored narrow(Wide wide) { return wide; }
  template <class Op>
  HEDDLE_DEVICE static Wide combine(Op& op, Wide a, Wide b) {
    return op(a, b);
  }
};

/// Narrow floats, two at a time, in fp32.
template <class T, int kBytes>
struct PairCodec {
  using Pair = typename PairOf<T>::type;
  using Stored = instr::Word<(kBytes < 2 * sizeof(T) ? kBytes : 2 * sizeof(T))>;
  using Wide = float2;
  HEDDLE_DEVICE static Wide widen(Stored stored) { return instr::widen_pair<Pair>(stored); }
  HEDDLE_DEVICE static Stored narrow(Wide wide) {
    return static_cast<Stored>(instr::narrow_pair<Pair>(wide));
  }
  template <class Op>
  HEDDLE_DEVICE static Wide combine(Op& op, Wide a, Wide b) {
    return {op(a.x, b.x), op(a.y, b.y)};
  }
};

/// 8- and 16-bit integers, a register of them at a time.
template <class T, int kBytes>
struct WordCodec {
  using Stored = instr::Word<(kBytes < 4 ? kBytes : 4)>;
  using Wide = uint32_t;
  HEDDLE_DEVICE static Wide widen(Stored stored) { return stored; }
  HEDDLE_DEVICE static Stored narrow(Wide wide) { return static_cast<Stored>(wide); }
  template <class Op>
  HEDDLE_DEVICE static Wide combine(Op& op, Wide a, Wide b) {
    if constexpr (is_bitwise<Op>) {
      return op(a, b);
    } else {
      return instr::packed<Op::id, T>(a, b);
    }
  }
};

template <class T>
inline constexpr bool kIsSmallInteger = meta::is_integral_v<T> && sizeof(T) < 4 && !meta::is_same_v<T, bool>;

template <class T, class Op, int kBytes>
using CodecFor = meta::conditional_t<
    is_builtin<Op> && is_narrow_float<T>, PairCodec<T, kBytes>,
    meta::conditional_t<is_builtin<Op> && kIsSmallInteger<T>, WordCodec<T, kBytes>, PlainCodec<T>>>;

/// The running result of one pack. It starts from the first operand, so no operator needs an identity.
template <class T, class Op, class P>
class Accumulator {
  using Codec = CodecFor<T, Op, sizeof(P)>;
  static constexpr int kItems = sizeof(P) / sizeof(typename Codec::Stored);
  struct Items {
    typename Codec::Stored at[kItems];
  };

 public:
  static constexpr int kRegisters = kItems * ((sizeof(typename Codec::Wide) + 3) / 4);

  HEDDLE_DEVICE void start(const P& pack) {
    const auto items = instr::bit_cast<Items>(pack);
    HEDDLE_UNROLL
    for (int i = 0; i < kItems; ++i) wide_[i] = Codec::widen(items.at[i]);
  }
  HEDDLE_DEVICE void add(Op& op, const P& pack) {
    const auto items = instr::bit_cast<Items>(pack);
    HEDDLE_UNROLL
    for (int i = 0; i < kItems; ++i) wide_[i] = Codec::combine(op, wide_[i], Codec::widen(items.at[i]));
  }
  HEDDLE_DEVICE P result() const {
    Items items;
    HEDDLE_UNROLL
    for (int i = 0; i < kItems; ++i) items.at[i] = Codec::narrow(wide_[i]);
    return instr::bit_cast<P>(items);
  }

 private:
  typename Codec::Wide wide_[kItems];
};

}  // namespace heddle::detail
