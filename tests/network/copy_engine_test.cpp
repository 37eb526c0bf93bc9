// The proxy's copies to and from the GPU, of which short ones are gathered into batches.
#include "runtime/network/copy_engine.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "runtime/cuda/pinned_memory.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/job.hpp"

namespace heddle::runtime::network {
namespace {

constexpr size_t kWindowBytes = 256;
constexpr size_t kSteps = 400;

/// Writes to a window of GPU memory and reads it back, and keeps what each read must give.
class CopyEngineTest : public testing::Test {
 protected:
  CopyEngineTest() { window_.write(model_); }

  void write(size_t offset, size_t bytes) {
    char* const source = next_room();
    std::generate_n(source, bytes, [&] { return static_cast<char>(random_()); });
    std::copy_n(source, bytes, model_.data() + offset);
    engine_.to_device(window_.data() + offset, source, bytes);
  }
  void read() {
    reads_.emplace_back(next_room(), model_);
    engine_.to_host(reads_.back().first, window_.data(), kWindowBytes);
  }
  /// The reads come first, since reading the window would give late ones time to land.
  void expect_all_done() {
    for (const auto& [seen, wanted] : std::exchange(reads_, {}))
      EXPECT_EQ(std::vector(seen, seen + kWindowBytes), wanted);
    EXPECT_EQ(window_.read(), model_);
    rooms_taken_ = 0;
  }
  void poll_until_done() {
    while (!engine_.try_finish()) {
    }
  }
  void finish() { engine_.finish(); }
  size_t below(size_t end) { return random_() % end; }

 private:
  char* next_room() { return as_pointer(rooms_->start) + kWindowBytes * rooms_taken_++; }

  test::Buffer<char> window_{test::Memory::symmetric, kWindowBytes};
  std::vector<char> model_ = std::vector<char>(kWindowBytes);
  PinnedMemory rooms_ = pin_memory(kSteps * kWindowBytes);
  size_t rooms_taken_ = 0;
  std::vector<std::pair<char*, std::vector<char>>> reads_;
  std::mt19937 random_{test::seed()};
  CopyEngine engine_;
};

TEST_F(CopyEngineTest, OverlappingCopiesOfAnySizeKeepTheirOrder) {
  for (int round = 0; round < 20; ++round) {
    for (size_t steps = 1 + below(kSteps); steps != 0; --steps) {
      const size_t unit = size_t{1} << below(4);
      below(8) == 0 ? read() : write(below(16) * unit, (1 + below(16)) * unit);
    }
    round % 2 == 0 ? poll_until_done() : finish();
    expect_all_done();
  }
}

TEST_F(CopyEngineTest, TakesMoreWordsThanOneBatchHolds) {
  for (size_t step = 0; step < kSteps; ++step) write(step * 8 % kWindowBytes, 8);
  poll_until_done();
  expect_all_done();
}

}  // namespace
}  // namespace heddle::runtime::network
