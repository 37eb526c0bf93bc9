// Calls on several streams take effect in the order in which the host made them. Delays make the streams
// ready in opposite orders on odd and even PEs.
#include <nvshmem_host.h>

#include <deque>

#include "tests/streams/captured.hpp"
#include "tests/streams/kernels.hpp"
#include "tests/streams/trial.hpp"
#include "tests/support/data.hpp"

namespace heddle::test {
namespace {

constexpr uint32_t kStepMicroseconds = 3000;

/// A call on each of several streams.
class Crossed {
 public:
  explicit Crossed(const std::vector<Recipe>& recipes) : streams_(recipes.size()) {
    for (const Recipe& recipe : recipes) trials_.emplace_back(recipe);
    // Equal calls then differ in their data.
    for (size_t k = 0; k < trials_.size(); ++k) {
      for (size_t round = 0; round < k; ++round) trials_[k].load();
    }
  }

  [[nodiscard]] const std::vector<Stream>& streams() const { return streams_; }

  void enqueue() const {
    for (size_t k = 0; k < trials_.size(); ++k) {
      delay_stream(streams_[k].get(),
                   kStepMicroseconds * (nvshmem_my_pe() % 2 == 0 ? trials_.size() - k : k));
      trials_[k].enqueue(streams_[k].get());
    }
  }

  void expect_results() const {
    for (const Stream& stream : streams_) stream.wait();
    for (const Trial& trial : trials_) EXPECT_TRUE(trial.verify());
  }

 private:
  std::vector<Stream> streams_;
  std::deque<Trial> trials_;
};

void expect_crossed(const std::vector<Recipe>& recipes) {
  const Crossed calls(recipes);
  calls.enqueue();
  calls.expect_results();
}

void make_wait(const Stream& waiter, const Stream& awaited) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreate");
  check(cudaEventRecord(event, awaited.get()), "cudaEventRecord");
  check(cudaStreamWaitEvent(waiter.get(), event), "cudaStreamWaitEvent");
  check(cudaEventDestroy(event), "cudaEventDestroy");
}

TEST(Order, SumsOnOneTeamAndSeveralStreams) {
  for (const size_t count : {128, 20'000})
    expect_crossed({{.count = count}, {.count = count}, {.count = count}});
}

TEST(Order, CallsWhoseChannelsPartlyMeet) {
  expect_crossed(
      {{.count = 9000, .channel = 2, .max_blocks = 4}, {.count = 9000, .channel = 4, .max_blocks = 4}, {}});
}

TEST(Order, HoldsInACapture) {
  const Crossed calls({{.count = 128}, {.count = 128}});
  const Stream origin;
  const Captured graph(origin, [&] {
    for (const Stream& stream : calls.streams()) make_wait(stream, origin);
    calls.enqueue();
    for (const Stream& stream : calls.streams()) make_wait(origin, stream);
  });
  graph.replay(origin);
  calls.expect_results();
}

TEST(Order, AHostBarrierFollowsAStreamsSum) {
  const Crossed calls({{}, {}});
  calls.enqueue();
  nvshmem_barrier_all();
  calls.expect_results();
}

TEST(Order, CallsOnChannelsApartDoNotWaitForEachOther) {
  const Trial trials[] = {Trial({.channel = 1, .max_blocks = 1}), Trial({.channel = 2, .max_blocks = 1})};
  const Stream streams[2];
  for (const int k : {0, 1}) trials[(k + nvshmem_my_pe()) % 2].enqueue(streams[k].get());
  for (const Stream& stream : streams) stream.wait();
  for (const Trial& trial : trials) EXPECT_TRUE(trial.verify());
}

TEST(Order, LargeCallsOnManyTeamsComplete) {
  std::vector<Recipe> recipes(emulated() ? 4 : 8, {.count = emulated() ? size_t{70'000} : size_t{1} << 20});
  for (Recipe& recipe : recipes) recipe.team = TestTeam::world().duplicate();
  expect_crossed(recipes);
}

TEST(Order, StreamCallsLeaveAKernelsChannelAlone) {
  const int pes = nvshmem_n_pes();
  const Trial wide({.count = 70'000});
  const Buffer<int> ones(Memory::symmetric, 64);
  ones.write(std::vector<int>(64, 1));
  const Stream streams[2];
  delay_stream(streams[nvshmem_my_pe() % 2].get(), kStepMicroseconds);
  sum_in_kernel(streams[0].get(), 1, ones.data(), ones.data(), 64);
  wide.enqueue(streams[1].get());
  for (const Stream& stream : streams) stream.wait();
  EXPECT_TRUE(wide.verify());
  EXPECT_EQ(ones.read(), std::vector<int>(64, pes));
}

TEST(Order, HostStreamAndKernelBarriersPair) {
  const Buffer<int> word(Memory::symmetric, 1);
  const int me = nvshmem_my_pe();
  const Stream stream;
  for (int round = 0; round < 3; ++round) {
    nvshmem_int_p(word.data(), round, (me + 1) % nvshmem_n_pes());
    if ((me + round) % 3 == 0) nvshmem_barrier_all();
    if ((me + round) % 3 == 1) host::Team::world().barrier(stream.get());
    if ((me + round) % 3 == 2) barrier_in_kernel(stream.get());
    stream.wait();
    EXPECT_EQ(word.read()[0], round);
    nvshmem_sync_all();
  }
}

TEST(Order, TheHostsQuietAndBarrierCompleteAStreamsNonBlockingPuts) {
  const Buffer<int> src(Memory::local, 1000);
  const Buffer<int> dst(Memory::symmetric, 1000);
  const int me = nvshmem_my_pe();
  const int pes = nvshmem_n_pes();
  const Stream stream;
  for (const bool by_quiet : {false, true}) {
    src.write(values<int>(me, 1000, by_quiet));
    nvshmem_barrier_all();
    delay_stream(stream.get(), 10 * kStepMicroseconds);
    nvshmemx_int_put_nbi_on_stream(dst.data(), src.data(), 1000, (me + 1) % pes, stream.get());
    if (by_quiet) nvshmem_quiet();
    by_quiet ? nvshmem_sync_all() : nvshmem_barrier_all();
    EXPECT_TRUE(dst.read() == values<int>((me + pes - 1) % pes, 1000, by_quiet));
    stream.wait();
  }
}

}  // namespace
}  // namespace heddle::test
