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

/// The widest word, up to 8 bytes, into which `bytes` divide.
__host__ __device__ constexpr int word_for(size_t bytes) {
  return static_cast<int>((bytes | 8) & (0 - (bytes | 8)));
}
/// The bits of `kCount` elements in registers.
template <class T, uint32_t kCount>
using Values = Pack<kCount * sizeof(T), word_for(kCount * sizeof(T))>;

template <class T, class Bits>
HEDDLE_DEVICE T element_of(const Bits& bits, uint32_t index) {
  struct Elements {
    Values<T, 1> at[sizeof(Bits) / sizeof(T)];
  };
  return instr::bit_cast<T>(instr::bit_cast<Elements>(bits).at[index]);
}

/// The operator of a copy, which has one source and never applies it.
struct NoOperator {};

/// The type in which `Op` combines T: fp32 for narrower floats, and else T.
template <class T, class Op>
using Wide = meta::conditional_t<is_builtin<Op> && is_narrow_float<T>, float, T>;

// A codec says how the bits in memory (Stored) are held while they are combined (Wide).

/// Raw bits, so that T need not have a default constructor.
template <class T>
struct PlainCodec {
  using Stored = Values<T, 1>;
  using Wide = Stored;
  HEDDLE_DEVICE static Wide widen(Stored stored) { return stored; }
  HEDDLE_DEVICE static Stored narrow(Wide wide) { return wide; }
  template <class Op>
  HEDDLE_DEVICE static Wide combine(Op& op, Wide a, Wide b) {
    return instr::bit_cast<Wide>(static_cast<T>(op(instr::bit_cast<T>(a), instr::bit_cast<T>(b))));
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

/// fp8, a register of them at a time. The compiler would keep pairs in half registers, and take those to be
/// in use all through the kernel.
template <class T>
struct QuadCodec {
  using Pairs = PairCodec<T, 2>;
  using Stored = uint32_t;
  struct Wide {
    float2 low;
    float2 high;
  };
  HEDDLE_DEVICE static Wide widen(Stored stored) {
    stored = instr::opaque(stored);
    return {Pairs::widen(static_cast<uint16_t>(stored)), Pairs::widen(static_cast<uint16_t>(stored >> 16))};
  }
  HEDDLE_DEVICE static Stored narrow(Wide wide) {
    return instr::opaque(Pairs::narrow(wide.low) | Stored{Pairs::narrow(wide.high)} << 16);
  }
  template <class Op>
  HEDDLE_DEVICE static Wide combine(Op& op, Wide a, Wide b) {
    return {Pairs::combine(op, a.low, b.low), Pairs::combine(op, a.high, b.high)};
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

template <class T, int kBytes>
using FloatCodec = meta::conditional_t<sizeof(T) == 1 && kBytes >= 4, QuadCodec<T>, PairCodec<T, kBytes>>;
template <class T, class Op, int kBytes>
using CodecFor = meta::conditional_t<
    is_builtin<Op> && is_narrow_float<T>, FloatCodec<T, kBytes>,
    meta::conditional_t<is_builtin<Op> && kIsSmallInteger<T>, WordCodec<T, kBytes>, PlainCodec<T>>>;

/// The elements of pack P as their Wide type.
template <class T, class Op, class P, int kBytes = sizeof(P) / sizeof(T) * sizeof(Wide<T, Op>)>
using WidePack = meta::conditional_t<kBytes == sizeof(P), P, Pack<kBytes, (kBytes < 16 ? kBytes : 16)>>;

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
  /// Only the first `elements` count. A program's own operator never sees the others.
  HEDDLE_DEVICE void add(Op& op, const P& pack, int elements = kItems) {
    const auto items = instr::bit_cast<Items>(pack);
    HEDDLE_UNROLL
    for (int i = 0; i < kItems; ++i) {
      if (is_builtin<Op> || i < elements) wide_[i] = Codec::combine(op, wide_[i], Codec::widen(items.at[i]));
    }
  }
  HEDDLE_DEVICE P result() const {
    Items items;
    HEDDLE_UNROLL
    for (int i = 0; i < kItems; ++i) items.at[i] = Codec::narrow(wide_[i]);
    return instr::bit_cast<P>(items);
  }
  /// The elements as `Result`: T, or its Wide type, which is not rounded.
  template <class Result>
  HEDDLE_DEVICE auto result_as() const {
    using Results = Values<Result, sizeof(P) / sizeof(T)>;
    if constexpr (sizeof(Result) == sizeof(T)) {
      return instr::bit_cast<Results>(result());
    } else {
      Results results;
      memcpy(&results, wide_, sizeof results);
      return results;
    }
  }

  /// What another accumulator needs to `resume` where this one stands.
  HEDDLE_DEVICE WidePack<T, Op, P> partial() const {
    return instr::bit_cast<WidePack<T, Op, P>>(result_as<Wide<T, Op>>());
  }
  HEDDLE_DEVICE void resume(const Op& /*op*/, const WidePack<T, Op, P>& partial) {
    if constexpr (sizeof partial == sizeof(P)) {
      start(partial);
    } else {
      wide_[kItems - 1] = {};  // a lone element fills half a pair
      memcpy(wide_, &partial, sizeof partial);
    }
  }

 private:
  typename Codec::Wide wide_[kItems];
};

}  // namespace heddle::detail
