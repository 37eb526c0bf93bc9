// How the proxy carries out other PEs' puts and atomics, for which it keeps the latest word.
#include "runtime/network/target.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "runtime/cuda/pinned_memory.hpp"
#include "tests/network/outbox.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/job.hpp"

namespace heddle::runtime::network {
namespace {

using abi::Opcode;
using abi::Update;

constexpr size_t kWords = 6;
constexpr size_t kWordBytes = sizeof(uint64_t);

/// Requests on a few words of GPU memory, beside a model of them.
class TargetTest : public testing::Test {
 protected:
  TargetTest() { memory.write(model); }

  /// Puts `data` from word `first` on, and then updates the word `signal`.
  void put_and_update(size_t first, const std::vector<uint64_t>& data, size_t signal, Update update,
                      uint64_t value) {
    std::ranges::copy(data, model.data() + first);
    model[signal] = value + (update == Update::add ? model[signal] : 0);
    target.start({.offset = signal * kWordBytes,
                  .value = value,
                  .data_offset = first * kWordBytes,
                  .bytes = kWordBytes,
                  .opcode = Opcode::update,
                  .update = update},
                 {reinterpret_cast<const char*>(data.data()), data.size() * kWordBytes});
  }

  std::vector<uint64_t> model = std::vector<uint64_t>(kWords);
  test::Buffer<uint64_t> memory{test::Memory::symmetric, kWords};
  PinnedMemory staging = pin_memory(kStagingBytes);
  Outbox outbox;
  OrderedMessages messages{outbox, 0, 1, 0, nullptr};
  CopyEngine copies;
  Target target{messages, reinterpret_cast<char*>(memory.data()), kWords* kWordBytes,
                as_pointer(staging->start), copies};
};

TEST_F(TargetTest, AddsSeeEarlierPutsAndWhatTheProgramStoredSince) {
  std::mt19937_64 random(test::seed());
  for (int round = 0; round < 200; ++round) {
    for (size_t steps = 1 + random() % 6; steps != 0; --steps) {
      std::vector<uint64_t> data(random() % 3);
      std::ranges::generate(data, std::ref(random));
      const Update update = random() % 5 == 0 ? Update::set : Update::add;
      put_and_update(random() % (kWords - 1), data, random() % 2, update, random() % 3);
    }
    target.finish();
    ASSERT_EQ(memory.read(), model) << "round " << round;
    model[random() % 2] = random();
    memory.write(model);
  }
}

TEST_F(TargetTest, AStreamOfSignalledPutsReadsItsSignalOnce) {
  constexpr int kPuts = 10;
  constexpr uint64_t kUntouched = ~uint64_t{0};
  auto* const staged = reinterpret_cast<uint64_t*>(as_pointer(staging->start));
  std::fill_n(staged, kStagingBytes / kWordBytes, kUntouched);
  for (int i = 0; i < kPuts; ++i) put_and_update(1, {7}, 0, Update::add, 1);
  target.finish();
  EXPECT_EQ(memory.read(), model);
  // Each put, each new value of the signal, and the one read leave a word in the staging memory.
  const auto is_touched = [](uint64_t word) { return word != kUntouched; };
  EXPECT_EQ(std::count_if(staged, staged + kStagingBytes / kWordBytes, is_touched), 2 * kPuts + 1);
}

}  // namespace
}  // namespace heddle::runtime::network
