// The ring through which kernels hand one-sided calls to the proxy thread.
//
// The ring is counted in units, each with a request and 256 bytes of data. A *position* counts units from
// the start of the job. A kernel reserves a run of units, and the first holds its request.
// The proxy sends requests in order, and retires them in order once they are complete at their target.
#pragma once

#include <heddle/abi/update.hpp>

namespace heddle::abi {

inline constexpr uint32_t kUnitBytes = 256;
inline constexpr uint32_t kRingUnits = 1U << 14;
/// The longest run. Its data never wraps: it goes on into spare units behind the ring.
inline constexpr uint32_t kLongestRun = kRingUnits / 2;
/// The most data of one request.
inline constexpr uint32_t kChunkBytes = 128U << 10;

/// The low half of a position, which is all that a kernel keeps. Those in use lie far less than 2^31 apart.
using Position = uint32_t;
/// A lap before the wrap. So zeroed memory shows room for one lap, and any but the shortest job tests the
/// wrap.
inline constexpr Position kFirstPosition = 0 - kRingUnits;
HEDDLE_ABI_FUNCTION bool has_reached(Position count, Position wanted) {
  return static_cast<int32_t>(count - wanted) >= 0;
}
/// The proxy tells kernels of new room in steps of this many units, since that takes it a copy.
inline constexpr uint32_t kRoomStep = kRingUnits / 8;
static_assert(kLongestRun + kRoomStep <= kRingUnits, "or the longest run could wait for ever");

/// From this size on, sparing the copies is worth a direct move's second round trip. Reckoned, not measured.
inline constexpr uint32_t kLeastDirectBytes = 32U << 10;

enum class Opcode : uint8_t {
  put,            ///< `bytes` from the ring's data
  signalled_put,  ///< the same, perhaps of no bytes, and then `update` of the signal at offset `expected`
  flagged_put,    ///< the same, but `value` is stored there as a flag, whose receipt waits for no reply
  store,          ///< `bytes` from `value`
  update,         ///< an atomic on `bytes`
  arrive,   ///< at a meeting: `value` is its flag, `offset` the flag's word, `expected` the team's stamp
  deposit,  ///< between proxies only: the parcel that a relay sends
  get,      ///< answered in the ring's data
  load,     ///< this and the next: answered in the entry
  fetch_update,
  put_direct,  ///< this and the next: from heap to heap, with the caller's side at offset `value`
  get_direct,
  hold,   ///< sends nothing: keeps units that the kernel fills by itself
  relay,  ///< see below
};

// A *parcel* is data for which the receiver has no place yet, so its proxy keeps it. A word in the receiver's
// span counts the parcels from one sender, and names their queue. A relay may do either of these, or both:
// - Unless `expected` is 0, it is answered with the oldest parcel of the word at that offset.
// - Unless `bytes` is 0, its data goes to `pe` once it is taken, and `value` then to the word at `offset`.

#ifndef __CUDACC_RTC__
/// From `get` on, a request's units stay the kernel's until it marks them taken.
constexpr bool is_held(Opcode opcode) { return opcode >= Opcode::get; }
constexpr bool is_direct(Opcode opcode) {
  return opcode == Opcode::put_direct || opcode == Opcode::get_direct;
}
#endif

struct Request {
  uint64_t offset = 0;  ///< in the span of `pe`
  uint64_t value = 0;
  uint64_t expected = 0;
  uint32_t data = 0;  ///< index into Ring::data
  uint32_t bytes = 0;
  uint32_t units = 1;
  int16_t pe = 0;
  Opcode opcode{};
  Update update{};
};

/// How far a held request has come.
enum class Stage : uint32_t { posted, answered, taken };

/// A request travels in *lines* of 8 bytes, each with this bit, which the proxy clears. So it sees by itself
/// when all have come, and the kernel needs no fence between them, which would be a round trip over the bus.
inline constexpr uint64_t kLineIsNew = uint64_t{1} << 63;

struct RequestLines {
  static constexpr int kCount = 5;
  uint64_t lines[kCount];
};

HEDDLE_ABI_FUNCTION uint64_t line_of(uint64_t low, uint32_t high) {
  return (low & 0xffffffffU) | uint64_t{high} << 32 | kLineIsNew;
}
/// The offset has a line. Each half of `value` and `expected` shares one with a field that is below 2^31.
HEDDLE_ABI_FUNCTION RequestLines lines_of(const Request& request) {
  const uint32_t head = static_cast<uint32_t>(request.pe) + (static_cast<uint32_t>(request.opcode) << 16) +
                        (static_cast<uint32_t>(request.update) << 24);
  return {{request.offset | kLineIsNew, line_of(request.value, head),
           line_of(request.value >> 32, request.bytes), line_of(request.expected, request.data),
           line_of(request.expected >> 32, request.units)}};
}
HEDDLE_ABI_FUNCTION Request request_of(const RequestLines& posted) {
  const uint64_t* const lines = posted.lines;
  const auto field = [lines](int line) { return static_cast<uint32_t>((lines[line] & ~kLineIsNew) >> 32); };
  return {lines[0] & ~kLineIsNew,
          (lines[1] & 0xffffffffU) | lines[2] << 32,
          (lines[3] & 0xffffffffU) | lines[4] << 32,
          field(3),
          field(2),
          field(4),
          static_cast<int16_t>(field(1)),
          static_cast<Opcode>(field(1) >> 16 & 0xff),
          static_cast<Update>(field(1) >> 24)};
}

struct alignas(64) RingEntry {
  RequestLines request;
  uint64_t answer;
  Stage stage;  ///< written with release, and set back when the request retires
};

/// In pinned host memory.
struct Ring {
  Position retired;    ///< of the oldest request that is not complete
  int32_t awaited_pe;  ///< its target, for reports
  alignas(64) uint32_t
      is_awaited;  ///< set again and again by those who wait for the proxy; the host clears it
  RingEntry entries[kRingUnits];
  alignas(kUnitBytes) char data[(kRingUnits + kLongestRun) * kUnitBytes];

  HEDDLE_ABI_FUNCTION RingEntry& entry_at(uint64_t position) { return entries[position % kRingUnits]; }
};

/// In device memory, where atomics work on every bus.
struct Network {
  Position reserved = kFirstPosition;  ///< the next that is free
  uint32_t refreshing = 0;             ///< held by the thread that reads Ring::retired
  uint64_t direct_end = 0;             ///< the span offset below which every PE's adapter can access the heap
};

}  // namespace heddle::abi
