// The parts of the proxy that need no job: how it reads the ring, and what travels in one message.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <heddle/abi/state.hpp>
#include <memory>
#include <numeric>
#include <random>

#include "runtime/network/origin.hpp"
#include "runtime/network/ring_reader.hpp"
#include "tests/network/outbox.hpp"

namespace heddle::runtime::network {
namespace {

TEST(Ring, ARequestIsReadOnlyOnceAllItsLinesHaveComeInAnyOrder) {
  const auto ring = std::make_unique<abi::Ring>();
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same in every run
  for (uint64_t lap = 0; lap < 200; ++lap) {
    const uint64_t position = lap * abi::kRingUnits + 7;  // over the request of the lap before
    const auto wide = [&] { return uint64_t{random()} << 32 | random(); };
    const auto below = [&](uint32_t end) { return static_cast<uint32_t>(random() % end); };
    const abi::Request posted{
        wide() >> 1,
        wide(),
        wide(),
        below(sizeof ring->data),
        below(1U << 31),
        below(abi::kLongestRun + 1),
        static_cast<int16_t>(below(abi::kMaxPes)),
        static_cast<abi::Opcode>(below(static_cast<uint32_t>(abi::Opcode::relay) + 1)),
        static_cast<abi::Update>(below(static_cast<uint32_t>(abi::Update::float_add) + 1))};
    std::array<int, abi::RequestLines::kCount> order{};
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    for (const int line : order) {
      ASSERT_FALSE(request_at(*ring, position)) << "lap " << lap;
      ring->entry_at(position).request.lines[line] = abi::lines_of(posted).lines[line];
    }
    using Bytes = std::array<uint8_t, sizeof posted>;
    EXPECT_EQ(std::bit_cast<Bytes>(request_at(*ring, position).value_or(abi::Request{})),
              std::bit_cast<Bytes>(posted))
        << "lap " << lap;
    mark_as_read(*ring, position);
  }
}

TEST(Receipts, TakeAMessageOfTheirOwnOnlyIfNoOtherGoesThatWay) {
  Outbox outbox;
  OrderedMessages messages(outbox, 0, 4, 0, nullptr);
  messages.note_applied(1, 5);
  messages.note_applied(2, 6);
  messages.note_applied(3, 7);
  messages.note_applied(3, 8);
  messages.send_request(1, {}, "");
  messages.send_reply(2, {.kind = Message::answer}, "");
  EXPECT_TRUE(messages.owes_receipts());
  messages.send_receipts();
  EXPECT_FALSE(messages.owes_receipts());
  const decltype(outbox.sent) wanted{
      {1, Message::request, 5}, {2, Message::answer, 6}, {3, Message::receipt, 8}};
  EXPECT_EQ(outbox.sent, wanted);
}

TEST(Messages, BringDataOfAnyLengthAndTheShortOnesInOnePart) {
  Outbox outbox;
  std::vector<std::string> sent;
  std::vector<std::string> received;
  OrderedMessages messages(outbox, 0, 2, 0, [&](const Message& /*message*/, std::string_view data) {
    received.emplace_back(data);
  });
  for (size_t bytes = 0; bytes <= 600; ++bytes) {
    std::string& data = sent.emplace_back(bytes, '\0');
    std::iota(data.begin(), data.end(), '\0');
    messages.send_request(1, {}, data);
  }
  EXPECT_EQ(outbox.unread[8].second, "");
  EXPECT_EQ(outbox.unread[600].second, sent[600]);
  messages.progress();
  EXPECT_EQ(received, sent);
}

class PutWithSignal : public testing::Test {
 protected:
  void post(const abi::Request& request) {
    ring->entry_at(posted).request = abi::lines_of(request);
    posted += request.units;
  }

  const std::unique_ptr<abi::Ring> ring = std::make_unique<abi::Ring>();
  abi::Position posted = abi::kFirstPosition;
  Outbox outbox;
  OrderedMessages messages{outbox, 0, 3, 0, nullptr};
  const DirectMoves direct{outbox, nullptr};
  Origin origin{*ring, messages, direct, 3};
};

using Laps = PutWithSignal;

// Kernels post runs of any length whenever they have room, across the wrap of their positions.
TEST_F(Laps, GiveKernelsRoomForEveryRunButNeverOverOneThatIsHeld) {
  std::mt19937 random(2);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same in every run
  abi::Position room = 0;
  std::deque<abi::Position> held;
  for (int run = 0; run < 2000; ++run) {
    const uint32_t units = random() % 4 == 0 ? abi::kLongestRun - random() % 2 : 1 + random() % 600;
    while (!abi::has_reached(room - units, posted)) {
      ASSERT_FALSE(held.empty()) << "run " << run << " waits for ever";
      ring->entry_at(held.front()).stage = abi::Stage::taken;
      held.pop_front();
      origin.retire();
      room = origin.take_new_room().value_or(room);
    }
    ASSERT_TRUE(held.empty() || posted + units - held.front() <= abi::kRingUnits) << "run " << run;
    ASSERT_EQ(ring->entry_at(posted).stage, abi::Stage::posted) << "run " << run;
    held.push_back(posted);
    post({.units = units, .opcode = abi::Opcode::hold});
    origin.send_posted();
  }
}

TEST_F(PutWithSignal, IsOneMessageThatItsReceiptRetires) {
  std::strcpy(ring->data, "data");
  post({64, 7, 8, 0, 4, 1, 1, abi::Opcode::signalled_put, abi::Update::add});
  origin.send_posted();
  ASSERT_EQ(outbox.letters.size(), 1U);
  const auto& [message, data] = outbox.letters[0];
  EXPECT_EQ(std::tuple(message.opcode, message.update, message.offset, message.value, message.bytes),
            std::tuple(abi::Opcode::update, abi::Update::add, 8U, 7U, 8U));
  EXPECT_EQ(std::tuple(message.data_offset, data), std::tuple(64U, "data"));
  EXPECT_FALSE(origin.retire());
  origin.note_applied(1, message.sequence);
  origin.retire();
  EXPECT_EQ(ring->retired, posted);
}

}  // namespace
}  // namespace heddle::runtime::network
