#include "runtime/memory/allocator.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace heddle::runtime {
namespace {

/// The allocator's job, done byte by byte.
class ByteMap {
 public:
  void grow(size_t bytes) { used_.resize(used_.size() + bytes); }
  void mark(Allocator::Range range, char used) { std::fill_n(&used_[range.offset], range.bytes, used); }
  [[nodiscard]] uint64_t size() const { return used_.size(); }

  [[nodiscard]] bool is_free(uint64_t offset, uint64_t bytes) const {
    return offset + bytes <= size() &&
           std::count(used_.data() + offset, used_.data() + offset + bytes, 1) == 0;
  }
  [[nodiscard]] bool has_room(uint64_t bytes, uint64_t alignment) const {
    for (uint64_t offset = 0; offset < size(); offset += alignment) {
      if (is_free(offset, bytes)) return true;
    }
    return false;
  }

 private:
  std::vector<char> used_;
};

void run_random_program(unsigned seed) {
  std::mt19937 random(seed);
  Allocator allocator;
  ByteMap model;
  std::vector<Allocator::Range> live;
  for (int step = 0; step < 1500; ++step) {
    const uint64_t bytes = 1 + random() % 90;
    const unsigned action = live.empty() ? 0 : random() % 5;
    if (action < 2) {
      const uint64_t alignment = uint64_t{1} << random() % 8;
      const auto offset = allocator.allocate(bytes, alignment);
      ASSERT_EQ(offset.has_value(), model.has_room(bytes, alignment));
      if (!offset) {
        allocator.add({model.size(), 64});
        model.grow(64);
        continue;
      }
      ASSERT_EQ(*offset % alignment, 0U);
      ASSERT_TRUE(model.is_free(*offset, bytes));
      live.push_back({*offset, bytes});
      model.mark(live.back(), 1);
      continue;
    }
    std::swap(live[random() % live.size()], live.back());
    Allocator::Range& block = live.back();
    ASSERT_EQ(allocator.block_around(block.offset + random() % block.bytes)->offset, block.offset);
    model.mark(block, 0);
    if (action == 2) {
      const bool fits = model.is_free(block.offset, bytes);
      ASSERT_EQ(allocator.resize(block.offset, bytes), fits);
      if (fits) block.bytes = bytes;
      model.mark(block, 1);
    } else {
      allocator.release(block.offset);
      ASSERT_FALSE(allocator.block_around(block.offset));
      live.pop_back();
    }
  }
  for (const auto& block : live) allocator.release(block.offset);
  EXPECT_EQ(allocator.free_before(model.size()), model.size()) << "free neighbours were not merged";
}

TEST(Allocator, AgreesWithAByteMapOnRandomPrograms) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    ASSERT_NO_FATAL_FAILURE(run_random_program(seed));
  }
}

TEST(Allocator, DoesNotSearchEveryGapThatAlignedBlocksLeave) {
  constexpr uint64_t kBlocks = 1000;
  Allocator allocator;
  allocator.add({0, 4096 * (kBlocks + 2)});
  for (uint64_t block = 0; block < kBlocks; ++block) ASSERT_EQ(allocator.allocate(512, 4096), block * 4096);
  // Only a search through all the gaps would find this one, which is the largest.
  allocator.add({4096 * (kBlocks + 10), 4000});
  EXPECT_EQ(allocator.allocate(512, 4096), kBlocks * 4096);
  EXPECT_EQ(allocator.allocate(512, 4096), (kBlocks + 1) * 4096);
  EXPECT_EQ(allocator.allocate(512, 4096), (kBlocks + 10) * 4096)
      << "but it is found when nothing else is left";
}

TEST(Allocator, NeverSpansAGapBetweenItsRanges) {
  Allocator allocator;
  allocator.add({0, 100});
  allocator.add({200, 100});
  EXPECT_FALSE(allocator.allocate(101, 1));
  allocator.add({100, 100});
  EXPECT_EQ(allocator.allocate(300, 1), 0U);
}

}  // namespace
}  // namespace heddle::runtime
