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
      const uint64_t area =
          std::min(least_area_bytes(members) + random() % (uint64_t{1} << bits), kLargestArea);
      abi::TeamShape shape{};
      shape.size = static_cast<int16_t>(members);
      divide_area(area, shape);
      const uint64_t row = uint64_t{2} * members * abi::kCellBytes;
      const uint64_t used = sizeof(abi::AreaHead) + row * abi::kWideChannels * shape.wide_rows +
                            row * (abi::kChannels - abi::kWideChannels) * shape.narrow_rows;
      ASSERT_TRUE(used <= area && area - used < row * abi::kWideChannels &&
                  shape.narrow_rows >= abi::kLeastRows && shape.wide_rows >= shape.narrow_rows)
          << members << " members take " << used << " of " << area << " bytes, with " << shape.wide_rows
          << " and " << shape.narrow_rows << " rows";
    }
  }
}

}  // namespace
}  // namespace heddle::runtime
