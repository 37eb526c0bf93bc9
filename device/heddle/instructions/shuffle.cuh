// Values that pass between the lanes of a warp.
#pragma once

#include <heddle/instructions/thread.cuh>

namespace heddle::instr {

/// The value of lane 0. Every lane in `lanes` calls it; it orders no memory.
HEDDLE_DEVICE uint32_t from_first_lane(uint32_t lanes, uint32_t value) {
  return __shfl_sync(lanes, value, 0);
}

// The whole warp calls the next five. Values are of any trivially copyable type.

template <class T, class Shuffle>
HEDDLE_DEVICE T shuffle_words(T value, Shuffle shuffle) {
  uint32_t words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  HEDDLE_UNROLL
  for (uint32_t& word : words) word = shuffle(word);
  memcpy(static_cast<void*>(&value), words, sizeof value);
  return value;
}
template <class T>
HEDDLE_DEVICE T from_lane(const T& value, uint32_t lane) {
  return shuffle_words(value,
                       [&](uint32_t word) { return __shfl_sync(0xffffffffU, word, static_cast<int>(lane)); });
}
/// Of the lane `steps` further on, or the caller's own if there is none.
template <class T>
HEDDLE_DEVICE T from_later_lane(const T& value, uint32_t steps) {
  return shuffle_words(value, [&](uint32_t word) { return __shfl_down_sync(0xffffffffU, word, steps); });
}
/// Of the lane whose number differs in `bits`.
template <class T>
HEDDLE_DEVICE T from_other_lane(const T& value, int bits) {
  return shuffle_words(value, [&](uint32_t word) { return __shfl_xor_sync(0xffffffffU, word, bits); });
}
/// A bit for each lane in which it holds.
HEDDLE_DEVICE uint32_t lanes_where(bool holds) { return __ballot_sync(0xffffffffU, holds); }

/// Quicker than `in_all_lanes`, where the whole warp is known to call it.
HEDDLE_DEVICE bool in_whole_warp(bool holds) { return __all_sync(0xffffffffU, holds) != 0; }

/// True in the first of the lanes that run along with the caller.
HEDDLE_DEVICE bool leads_its_lanes() { return (__activemask() & ((1U << thread_in_block() % 32) - 1)) == 0; }

}  // namespace heddle::instr
