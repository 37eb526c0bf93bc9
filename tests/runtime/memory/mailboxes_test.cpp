#include "runtime/memory/mailboxes.hpp"

#include <gtest/gtest.h>

#include <random>

namespace heddle::runtime {
namespace {

TEST(Mailboxes, FitTheAreaAndLeaveNoChannelShort) {
  constexpr uint64_t kLargestArea = uint64_t{1} << 31;  // the most that may be asked for, rounded up
  std::mt19937_64 random(1);
  for (int members = 1; members <= abi::kMaxPes; ++members) {
    for (int bits = 0; bits <= 31; ++bits) {
      const bool is_world = random() % 2 != 0;
      const uint64_t area =
          std::min(least_area_bytes(members, is_world) + random() % (uint64_t{1} << bits), kLargestArea);
      SCOPED_TRACE(std::to_string(members) + " members in " + std::to_string(area) + " bytes");
      const AreaParts parts = divide_area(area, members, is_world);
      const PairLanes& lanes = parts.pair_lanes;
      const uint64_t row = uint64_t{2} * members * abi::kCellBytes;
      const uint64_t channel_rows = uint64_t{abi::kWideChannels} * parts.wide_rows +
                                    uint64_t{abi::kChannels - abi::kWideChannels} * parts.narrow_rows;
      ASSERT_LE(sizeof(abi::AreaHead) + row * channel_rows, parts.stream_offset);
      ASSERT_LE(parts.stream_offset + row * abi::kStreamChannels * parts.stream_rows, parts.pairs_offset);
      ASSERT_LE(parts.pairs_offset + uint64_t{lanes.lane_bytes} * lanes.count * members,
                parts.scratch_offset);
      const uint64_t end = parts.scratch_offset + abi::kStreamChannels * parts.scratch_per_channel;
      ASSERT_TRUE(end <= area && area - end < uint64_t{abi::kStreamChannels} * abi::kCellBytes);

      ASSERT_GE(std::min(parts.narrow_rows, parts.stream_rows), abi::kLeastRows);
      ASSERT_GE(parts.wide_rows, parts.narrow_rows);
      ASSERT_GE(parts.scratch_per_channel, uint64_t{abi::kCellBytes} * members);
      ASSERT_TRUE(!is_world || (lanes.count >= 1 && lanes.slot_bytes >= kLeastSlotBytes));
    }
  }
}

}  // namespace
}  // namespace heddle::runtime
