// The plainest move: aligned packs from one address to one other, by whole warps. Beside the packs in flight
// it holds two addresses and a count, so it fits where the general loop of reduce-copy does not.
#pragma once

#include <heddle/primitives/pack_access.cuh>

namespace heddle::detail {

/// These two keep the counts of `move_rows` within 32 bits. No GPU runs so many threads at once.
template <class P>
inline constexpr uint64_t kRowBytesEnd = uint64_t{sizeof(P)} << 30;
inline constexpr uint32_t kMostRowThreads = 1 << 20;

/// Of a pointer or a Multicast address.
template <class Address>
HEDDLE_DEVICE Address advanced(Address address, uint64_t bytes) {
  return Address(word_at<meta::remove_pointer_t<decltype(raw(address))>>(raw(address), bytes));
}

/// A thread's packs from row `kFirst` on, which it has. It loads 16 bytes, moves the later rows, and then
/// stores those 16. So all loads are in flight at once, and no register is held for a row that is missing.
template <class P, int kRows, int kRow, class Op, int kFirst = 0, class From, class To>
HEDDLE_DEVICE void move_column(From from, To to, int left) {
  constexpr int kEnd = kFirst + 16 / int{sizeof(P)};
  P packs[kEnd - kFirst] = {};
  HEDDLE_UNROLL
  for (int row = kFirst; row < kEnd; ++row) {
    if (row == kFirst || left > row * kRow)
      packs[row - kFirst] = load_pack<P, Op>(from, row * kRow * sizeof(P));
  }
  if constexpr (kEnd < kRows) {
    if (left > kEnd * kRow) move_column<P, kRows, kRow, Op, kEnd>(from, to, left);
  }
  HEDDLE_UNROLL
  for (int row = kFirst; row < kEnd; ++row) {
    if (row == kFirst || left > row * kRow) store_pack(to, row * kRow * sizeof(P), packs[row - kFirst]);
  }
}

/// A warp takes `kRows` rows of 32 packs in a turn, so that a thread's packs lie at constant offsets.
template <int kRows, class Lanes>
HEDDLE_DEVICE uint32_t first_pack_of(Lanes lanes) {
  return lanes.rank / Lanes::kAbreast * Lanes::kAbreast * (kRows - 1) + lanes.rank;
}

/// The switch applies `Op` to a multicast source.
template <class P, int kRows, class Op, class Lanes, class From, class To>
HEDDLE_DEVICE void move_rows(Lanes lanes, From from, To to, uint64_t bytes) {
  constexpr int kRow = Lanes::kAbreast;
  const uint32_t first = first_pack_of<kRows>(lanes);
  from = advanced(from, uint64_t{first} * sizeof(P));
  to = advanced(to, uint64_t{first} * sizeof(P));
  const auto turn = static_cast<int>(lanes.size * kRows);
  HEDDLE_NO_UNROLL
  for (auto left = static_cast<int>(bytes / sizeof(P) - first); left > 0; left -= turn) {
    move_column<P, kRows, kRow, Op>(from, to, left);
    from = From(instr::as_base(raw(advanced(from, turn * sizeof(P)))));
    to = To(instr::as_base(raw(advanced(to, turn * sizeof(P)))));
  }
}

}  // namespace heddle::detail
