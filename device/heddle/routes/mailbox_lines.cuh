// The format of small messages, in which the flag travels in the data so that no fence is needed.
//
// A message is a run of lines. A line is 16 bytes, two words that each hold four bytes of payload and the
// round's flag; the receiver polls until both show it. An empty message is one line of zeros.
#pragma once

#include <heddle/primitives/sides.cuh>
#include <heddle/routes/exchange.cuh>

namespace heddle::detail {

using Line = instr::Word16;
inline constexpr uint32_t kLinePayload = 8;

HEDDLE_DEVICE uint32_t lines_for(uint32_t bytes) {
  return bytes == 0 ? 1 : (bytes + kLinePayload - 1) / kLinePayload;
}
HEDDLE_DEVICE Line line_of(uint64_t payload, uint32_t flag) {
  return {flagged(static_cast<uint32_t>(payload), flag), flagged(static_cast<uint32_t>(payload >> 32), flag)};
}
HEDDLE_DEVICE uint64_t payload_of(Line line) { return line.high << 32 | static_cast<uint32_t>(line.low); }
HEDDLE_DEVICE uint32_t staleness(Line line, uint32_t flag) {
  return (flag_of(line.low) ^ flag) | (flag_of(line.high) ^ flag);
}

/// The first `left` of eight bytes, at any alignment.
HEDDLE_DEVICE uint64_t load_ragged(const char* from, int left) {
  uint64_t payload = 0;
  HEDDLE_NO_UNROLL
  for (int i = (left < 8 ? left : 8) - 1; i >= 0; --i) payload = payload << 8 | static_cast<uint8_t>(from[i]);
  return payload;
}

HEDDLE_DEVICE void store_ragged(char* to, int left, uint64_t payload) {
  HEDDLE_NO_UNROLL
  for (int i = 0; i < left && i < 8; ++i, payload >>= 8) to[i] = static_cast<char>(payload);
}

/// A local buffer cut into one part per member. Part r has `bytes` from `r * step`, as far as `end` reaches.
struct Parts {
  char* base;
  uint32_t step;
  uint32_t bytes;
  uint32_t end;

  HEDDLE_DEVICE static Parts same(const void* buffer, uint32_t bytes) {
    return {mutable_bytes(buffer), 0, bytes, bytes};
  }
  HEDDLE_DEVICE static Parts each(const void* buffer, uint32_t bytes, uint32_t end) {
    return {mutable_bytes(buffer), bytes, bytes, end};
  }

  /// The same cut of another buffer.
  HEDDLE_DEVICE Parts at(const void* buffer) const { return {mutable_bytes(buffer), step, bytes, end}; }

  /// One member's part, as the same for all.
  HEDDLE_DEVICE Parts part(uint32_t member) const {
    const uint32_t first = member * step < end ? member * step : end;
    return {base + first, 0, bytes, end - first};
  }

  /// Whether every part is made of aligned 4-byte words.
  HEDDLE_DEVICE bool in_words() const { return (low_bits(base) | step | bytes | end) % 4 == 0; }

  /// With `kInWords` the caller has checked `in_words()`.
  template <bool kInWords>
  HEDDLE_DEVICE uint64_t load(uint32_t member, uint32_t line) const {
    const Piece piece = locate(member, line);
    if (!kInWords && HEDDLE_UNLIKELY(!in_words())) return load_ragged(piece.address, piece.left);
    const auto* words = reinterpret_cast<const uint32_t*>(piece.address);
    const uint32_t low = piece.left > 0 ? instr::load(words) : 0;
    const uint32_t high = piece.left > 4 ? instr::load(words + 1) : 0;
    return uint64_t{high} << 32 | low;
  }
  template <bool kInWords>
  HEDDLE_DEVICE void store(uint32_t member, uint32_t line, uint64_t payload) const {
    const Piece piece = locate(member, line);
    if (!kInWords && HEDDLE_UNLIKELY(!in_words())) return store_ragged(piece.address, piece.left, payload);
    auto* words = reinterpret_cast<uint32_t*>(piece.address);
    if (piece.left > 0) instr::store(words, static_cast<uint32_t>(payload));
    if (piece.left > 4) instr::store(words + 1, static_cast<uint32_t>(payload >> 32));
  }

 private:
  struct Piece {
    char* address;
    int left;
  };
  HEDDLE_DEVICE static char* mutable_bytes(const void* buffer) {
    return static_cast<char*>(const_cast<void*>(buffer));
  }
  HEDDLE_DEVICE Piece locate(uint32_t member, uint32_t line) const {
    // The minimum comes before the subtraction: ptxas 13.0 gets the sign wrong in `min(y, c - x)` when c is a
    // constant argument of a function that is not inline.
    const uint32_t at = member * step + line * kLinePayload;
    const uint32_t part_end = member * step + bytes < end ? member * step + bytes : end;
    return {reinterpret_cast<char*>(reinterpret_cast<uintptr_t>(base) + at), static_cast<int>(part_end - at)};
  }
};

}  // namespace heddle::detail
