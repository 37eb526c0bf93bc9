// The public pack of elements, and how a buffer divides into such packs.
#pragma once

#include <heddle/primitives/pack_access.cuh>
#include <heddle/primitives/sides.cuh>

namespace heddle {

/// The largest power of two, up to 16 bytes, to which skipping the same elements aligns all the addresses.
/// Each side is one of reduce-copy's.
template <class First, class... Others>
HEDDLE_DEVICE uint32_t common_alignment(First first, Others... others) {
  constexpr uint32_t kSize = sizeof(detail::ElementOf<decltype(detail::as_side(first))>);
  const uint32_t bits = detail::low_bits(detail::as_side(first)[0]);
  const uint32_t skew =
      (detail::skew_of(detail::as_side(first), bits) | ... | detail::skew_of(detail::as_side(others), bits));
  // Skipping an element leaves the bits below its size as they are.
  const uint32_t fixed = skew | (bits & ((kSize & (0 - kSize)) - 1)) | 16;
  return fixed & (0 - fixed);
}

/// A run of elements as `head` single ones, then `packs` aligned packs, then `tail` single ones.
struct Division {
  size_t head;
  size_t packs;
  size_t tail;
};

/// `N` elements, by default those of the widest access. Its size is a power of two.
template <class T, int N = (sizeof(T) < 16 ? 16 / sizeof(T) : 1)>
struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Pack {
  static_assert(N > 0 && (N * sizeof(T) & (N * sizeof(T) - 1)) == 0, "a pack's bytes must be a power of two");
  static constexpr int size = N;

  T elements[N];

  HEDDLE_DEVICE T& operator[](int i) { return elements[i]; }
  HEDDLE_DEVICE const T& operator[](int i) const { return elements[i]; }

  // Addresses are aligned like the pack. These neither synchronise nor fence.
  HEDDLE_DEVICE static Pack load(const T* address) {
    return instr::bit_cast<Pack>(detail::load_pack<Bits, detail::NoOperator>(address, 0));
  }
  /// Every member's elements, combined by the switch.
  template <class Source, class Op>
  HEDDLE_DEVICE static Pack load(Multicast<Source> address, Op /*op*/) {
    static_assert(meta::is_same_v<const T, const Source>, "a load does not convert between types");
    return instr::bit_cast<Pack>(detail::load_pack<Bits, Op>(address, 0));
  }
  HEDDLE_DEVICE void store(T* address) const { detail::store_pack(address, 0, instr::bit_cast<Bits>(*this)); }
  HEDDLE_DEVICE void store(Multicast<T> address) const {
    detail::store_pack(address, 0, instr::bit_cast<Bits>(*this));
  }

  /// Each element as a `To`. Narrow floats go through fp32, two at a time.
  template <class To>
  HEDDLE_DEVICE Pack<To, N> as() const {
    if constexpr (meta::is_same_v<To, T>) {
      return *this;
    } else if constexpr (is_narrow_float<T>) {
      detail::Accumulator<T, Sum, Bits> wide;
      wide.start(instr::bit_cast<Bits>(*this));
      return instr::bit_cast<Pack<float, N>>(wide.partial()).template as<To>();
    } else if constexpr (is_narrow_float<To> && meta::is_same_v<T, float>) {
      using Narrow = typename Pack<To, N>::Bits;
      detail::Accumulator<To, Sum, Narrow> wide;
      wide.resume(Sum{}, instr::bit_cast<detail::WidePack<To, Sum, Narrow>>(*this));
      return instr::bit_cast<Pack<To, N>>(wide.result());
    } else {
      Pack<To, N> result;
      HEDDLE_UNROLL
      for (int i = 0; i < N; ++i) result[i] = static_cast<To>(elements[i]);
      return result;
    }
  }

  /// `op` of each element and that of `other`.
  template <class Op>
  HEDDLE_DEVICE Pack combined(const Pack& other, Op op) const {
    detail::Accumulator<T, Op, Bits> total;
    total.start(instr::bit_cast<Bits>(*this));
    total.add(op, instr::bit_cast<Bits>(other));
    return instr::bit_cast<Pack>(total.result());
  }

  /// How `count` elements divide so that the packs are aligned on all `sides`. If they cannot be, all is
  /// head.
  template <class... Sides>
  HEDDLE_DEVICE static Division divide(size_t count, Sides... sides) {
    if (common_alignment(sides...) < alignof(Pack)) return {count, 0, 0};
    const uint32_t bits = (detail::low_bits(detail::as_side(sides)[0]) | ...);
    const size_t head = detail::least<size_t>((0 - bits) % alignof(Pack) / sizeof(T), count);
    return {head, (count - head) / N, (count - head) % N};
  }

 private:
  template <class, int>
  friend struct Pack;
  using Bits = detail::Pack<N * sizeof(T), (N * sizeof(T) < 16 ? N * sizeof(T) : 16)>;
};

}  // namespace heddle
