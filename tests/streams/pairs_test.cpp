// Matched and one-sided transfers of the host's C++ API.
#include <gtest/gtest.h>

#include <heddle/host.hpp>

#include "tests/streams/captured.hpp"
#include "tests/streams/kernels.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/data.hpp"

namespace heddle::test {
namespace {

class Pairs : public testing::Test {
 protected:
  const host::Team world = host::Team::world();
  const int me = world.rank();
  const int next = (me + 1) % world.size();
  const int previous = (me + world.size() - 1) % world.size();
  const Stream stream;
};

TEST_F(Pairs, ARingPassesMessagesOfAnySizeAndAlignment) {
  Random random(seed());
  const size_t most = emulated() ? 200 << 10 : 8 << 20;
  for (int round = 0; round < 20; ++round) {
    const size_t bytes = round == 0 ? 0 : (round == 1 ? most : random.below(most >> random.below(18)));
    const Buffer<uint8_t> src(Memory::local, bytes, random.below(17));
    const Buffer<uint8_t> dst(random.one_in(2) ? Memory::local : Memory::symmetric, bytes, random.below(17));
    src.write(values<uint8_t>(me, bytes, round));
    if (random.below(world.size()) == static_cast<size_t>(me)) delay_stream(stream.get(), 500);
    world.send_receive(src.data(), bytes, next, dst.data(), bytes, previous, stream.get());
    stream.wait();
    ASSERT_TRUE(dst.read() == values<uint8_t>(previous, bytes, round) && dst.guards_intact())
        << bytes << " bytes";
  }
}

TEST_F(Pairs, MessagesPairInTheHostsOrderOnAnyStreams) {
  constexpr int kMessages = 6;
  constexpr size_t kCount = 3000;
  const int partner = me ^ 1;
  const Buffer<int> data(Memory::local, kMessages * kCount);
  if (world.size() == 1) GTEST_SKIP() << "needs two PEs";
  if (partner == world.size()) return;
  if (me % 2 == 0) data.write(values<int>(me, data.size()));
  const Stream streams[kMessages];
  for (int k = 0; k < kMessages; ++k) {
    delay_stream(streams[k].get(), 300 * (me % 2 == 0 ? kMessages - k : k));
    if (me % 2 == 0) world.send(data.data() + k * kCount, kCount, partner, streams[k].get());
    if (me % 2 != 0) world.receive(data.data() + k * kCount, kCount, partner, streams[k].get());
  }
  for (const Stream& each : streams) each.wait();
  EXPECT_TRUE(data.read() == values<int>(me & ~1, data.size()));
}

TEST_F(Pairs, RanksAreThoseOfTheTeamAndGraphsReplay) {
  const host::Team reversed = world.split(world.size() - 1, -1, world.size());
  const Buffer<int> src(Memory::local, 999);
  const Buffer<int> dst(Memory::local, 999);
  const Captured graph(stream, [&] {
    const int last = world.size() - 1;
    reversed.send_receive(src.data(), 999, last - next, dst.data(), 999, last - previous, stream.get());
  });
  for (int round = 0; round < 4; ++round) {
    src.write(values<int>(me, 999, round));
    graph.replay(stream);
    EXPECT_TRUE(dst.read() == values<int>(previous, 999, round));
  }
}

TEST_F(Pairs, OneSidedCallsArriveBeforeTheirSignals) {
  using Signal = host::Team::Signal;
  constexpr size_t kCount = 5000;
  const host::Buffer<uint64_t> signal(1);
  const Buffer<int> src(Memory::local, 2 * kCount);
  const Buffer<int> inbox(Memory::symmetric, 2 * kCount);
  const Buffer<int> back(Memory::local, 2 * kCount);
  src.write(values<int>(me, src.size()));

  world.put_signal(inbox.data(), src.data(), kCount, Signal::set(signal.data(), 5), next, stream.get());
  world.put(inbox.data() + kCount, src.data() + kCount, kCount, next, stream.get());
  host::Team::quiet(stream.get());
  world.send_signal(Signal::add(signal.data(), 2), next, stream.get());
  host::Team::wait_signal(signal.data(), 7, stream.get());
  world.get(back.data(), inbox.data(), back.size(), next, stream.get());
  stream.wait();
  EXPECT_TRUE(inbox.read() == values<int>(previous, src.size()));
  EXPECT_TRUE(back.read() == values<int>(me, src.size()));
}

}  // namespace
}  // namespace heddle::test
