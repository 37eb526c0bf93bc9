// What is peculiar to the network route. Runs on 3 PEs with HEDDLE_DOMAINS=2,1, so that every PE's
// neighbours are a mix of mapped and unmapped ones.
#include <gtest/gtest.h>
#include <nvshmem_host.h>

#include <algorithm>
#include <atomic>
#include <heddle/abi/network.hpp>
#include <heddle/abi/state.hpp>
#include <numeric>
#include <random>

#include "tests/network/kernels.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/job.hpp"

namespace heddle::test {
namespace {

constexpr int kFar = 2;
constexpr size_t kRingBytes = size_t{abi::kRingUnits} * abi::kUnitBytes;

int next_pe() { return (nvshmem_my_pe() + 1) % nvshmem_n_pes(); }
int previous_pe() { return (nvshmem_my_pe() + nvshmem_n_pes() - 1) % nvshmem_n_pes(); }

void finish_everywhere() {
  check(cudaStreamSynchronize(nullptr), "kernel");
  nvshmem_barrier_all();
}

std::vector<char> bytes_of_pe(int pe, size_t count) {
  std::vector<char> bytes(count);
  std::minstd_rand random(pe + count);
  for (char& byte : bytes) byte = static_cast<char>(random() >> 8);
  return bytes;
}

template <class T>
Buffer<T> zeros(size_t count) {
  Buffer<T> buffer(Memory::symmetric, count);
  buffer.write(std::vector<T>(count));
  nvshmem_barrier_all();
  return buffer;
}

TEST(Domains, QueriesTellWhatIsMapped) {
  ASSERT_EQ(nvshmem_n_pes(), 3);
  const Buffer<char> buffer(Memory::symmetric, 1);
  const bool far = nvshmem_my_pe() == kFar;
  for (int pe = 0; pe < 3; ++pe)
    EXPECT_EQ(nvshmem_ptr(buffer.data(), pe) != nullptr, (pe == kFar) == far) << pe;
  EXPECT_EQ(nvshmem_team_n_pes(NVSHMEM_TEAM_SHARED), far ? 1 : 2);
}

TEST(Ring, LosesNoRequestWhenItIsFull) {
  constexpr uint32_t kWords = abi::kRingUnits + 4096;
  const Buffer<uint32_t> words(Memory::symmetric, kWords);
  if (nvshmem_my_pe() == 0) put_words(words.data(), kWords, kFar);
  finish_everywhere();
  std::vector<uint32_t> expected(kWords);
  std::iota(expected.begin(), expected.end(), 1);
  EXPECT_TRUE(nvshmem_my_pe() != kFar || words.read() == expected);
  EXPECT_TRUE(words.guards_intact());
}

TEST(Ring, KeepsTheCountOfQuietFromFallingSoFarBehindThatItSeemsAhead) {
  if (!emulated()) GTEST_SKIP() << "only the emulator's state can be written on the host";
  const Buffer<char> buffer(Memory::symmetric, 2 * kRingBytes);
  const Buffer<char> source(Memory::local, buffer.size());  // so that it goes through the ring
  if (nvshmem_my_pe() == 0) {
    const abi::State& state = *state_of_kernels();
    const std::atomic_ref recent(reinterpret_cast<abi::AreaHead*>(state.local)->ring_room.recent);
    recent -= 3U << 30;  // as after 768 GiB of puts
    put_bytes(buffer.data(), source.data(), buffer.size(), kFar, 64);
    check(cudaStreamSynchronize(nullptr), "a put");
    EXPECT_TRUE(abi::has_reached(state.network->reserved + abi::kRingUnits, recent));
  }
  nvshmem_barrier_all();
}

TEST(Ring, CarriesAnySizeAtAnyAlignment) {
  struct Case {
    size_t bytes, local_offset, remote_offset;
    uint32_t threads;
  };
  std::vector<Case> cases = {
      {1, 0, 0, 1}, {abi::kChunkBytes + 1, 63, 1, 1}, {(full() ? 3 : 1) * kRingBytes + 77, 5, 2, 200}};
  std::mt19937 random(seed());
  for (int i = 0; i < 10; ++i) {
    cases.push_back({1 + random() % (i % 2 == 0 ? 300 : 300'000), random() % 64, random() % 64,
                     static_cast<uint32_t>(1 + random() % 100)});
  }
  for (const auto& [bytes, local_offset, remote_offset, threads] : cases) {
    SCOPED_TRACE(testing::Message() << bytes << " bytes by " << threads << " threads");
    const Buffer<char> remote(Memory::symmetric, bytes, remote_offset);
    const Buffer<char> local(Memory::local, bytes, local_offset);
    const std::vector<char> mine = bytes_of_pe(nvshmem_my_pe(), bytes);
    local.write(mine);
    put_bytes(remote.data(), local.data(), bytes, next_pe(), threads);
    finish_everywhere();
    EXPECT_TRUE(remote.read() == bytes_of_pe(previous_pe(), bytes));
    local.poison();
    get_bytes(local.data(), remote.data(), bytes, next_pe(), threads);
    finish_everywhere();
    EXPECT_TRUE(local.read() == mine);
    EXPECT_TRUE(local.guards_intact() && remote.guards_intact());
  }
}

TEST(Ring, TakesSharedAndStackMemory) {
  const Buffer<char> buffer(Memory::symmetric, 120);
  put_from_shared_and_stack(buffer.data(), next_pe());
  finish_everywhere();
  std::vector<char> expected(120);
  std::iota(expected.begin(), expected.end(), 1);
  EXPECT_EQ(buffer.read(), expected);
}

TEST(Atomics, OwnMappedAndNetworkCallersGetDistinctValues) {
  constexpr uint32_t kThreads = 256;
  const auto counter = zeros<uint64_t>(1);
  const Buffer<uint64_t> seen(Memory::symmetric, kThreads);
  const Buffer<uint64_t> all(Memory::symmetric, 3 * kThreads);
  count(counter.data(), seen.data(), kThreads, 0);
  finish_everywhere();
  nvshmem_uint64_fcollect(NVSHMEM_TEAM_WORLD, all.data(), seen.data(), kThreads);
  std::vector<uint64_t> values = all.read();
  std::vector<uint64_t> expected(values.size());
  std::ranges::sort(values);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(values, expected);
}

TEST(Signals, NeverOvertakeTheirData) {
  // The longest put that joins its signal. Several chunks and a short one, which the engine may finish first.
  for (const size_t count : {abi::kLeastDirectBytes / 8 - 1, 3 * abi::kChunkBytes / 8 + 1}) {
    const auto words = zeros<uint64_t>(2 + 2 * count);
    uint64_t* const base = words.data();
    const int pe = nvshmem_my_pe();
    if (pe != 1) play({base, base + 2, base + 2 + count, base + 1, count, 1, 11, kFar - pe, pe == 0});
    finish_everywhere();
    EXPECT_EQ(words.read()[0], pe != 1 ? 10U : 0U) << count;
    EXPECT_EQ(words.read()[1], 0U) << count;
  }
}

TEST(Signals, FollowAPutOfAnySizeAtAnyAlignment) {
  constexpr uint64_t kValue = 0x8000'0001'8000'0002;
  std::mt19937 random(seed());
  std::vector<size_t> sizes{0, 1, abi::kUnitBytes, abi::kLeastDirectBytes - 1, abi::kLeastDirectBytes};
  for (int i = 0; i < 8; ++i) sizes.push_back(random() % (i % 2 == 0 ? 300 : abi::kLeastDirectBytes));
  const auto signal = zeros<uint64_t>(1);
  uint64_t sum = 0;
  for (const size_t bytes : sizes) {
    const uint32_t threads = 1 + random() % 100;
    SCOPED_TRACE(testing::Message() << bytes << " bytes by " << threads << " threads");
    const Buffer<char> remote(Memory::symmetric, bytes, random() % 64);
    const Buffer<char> local(Memory::local, bytes, random() % 64);
    local.write(bytes_of_pe(nvshmem_my_pe(), bytes));
    put_bytes_and_add(remote.data(), local.data(), bytes, signal.data(), kValue, next_pe(), threads);
    finish_everywhere();
    EXPECT_TRUE(remote.read() == bytes_of_pe(previous_pe(), bytes));
    EXPECT_TRUE(remote.guards_intact());
    EXPECT_EQ(signal.read()[0], sum += kValue);
  }
}

TEST(Signals, ShareTheRequestOfAShortPut) {
  if (!emulated()) GTEST_SKIP() << "only the emulator's state can be read on the host";
  const Buffer<char> buffer(Memory::symmetric, 8);
  const auto signal = zeros<uint64_t>(1);
  if (nvshmem_my_pe() == 0) {
    const abi::Position& reserved = state_of_kernels()->network->reserved;
    const abi::Position before = reserved;
    put_bytes_and_add(buffer.data(), buffer.data(), buffer.size(), signal.data(), 1, kFar, 64);
    check(cudaStreamSynchronize(nullptr), "a put");
    EXPECT_EQ(reserved - before, 1U);
  }
  nvshmem_barrier_all();
}

/// A kernel on the far PE waits for a signal, which comes only once that PE's host is inside `block`.
void expect_progress_during(void (*block)(uint64_t* signal)) {
  const auto signal = zeros<uint64_t>(1);
  if (nvshmem_my_pe() == kFar) {
    await_signal(signal.data(), 1);
    block(signal.data());
  } else if (nvshmem_my_pe() == 0) {
    sleep_for_microseconds(100'000);
    nvshmem_uint64_p(signal.data(), 1, kFar);
  }
  finish_everywhere();
  EXPECT_EQ(signal.read()[0], nvshmem_my_pe() == kFar ? 1U : 0U);
}

TEST(Progress, GoesOnWhileTheHostSynchronises) {
  expect_progress_during([](uint64_t*) { check(cudaDeviceSynchronize(), "cudaDeviceSynchronize"); });
}

TEST(Progress, GoesOnBehindQueuedKernels) {
  expect_progress_during([](uint64_t* signal) {
    for (int i = 0; i < 8; ++i) await_signal(signal, 1);
  });
}

TEST(Progress, GoesOnWhileTheHostCopies) {
  expect_progress_during([](uint64_t* signal) {
    uint64_t value = 0;
    check(cudaMemcpy(&value, signal, sizeof value, cudaMemcpyDeviceToHost), "cudaMemcpy");
    EXPECT_EQ(value, 1U);
  });
}

TEST(Progress, GoesOnWhileTheHostFrees) {
  static void* memory = nullptr;
  check(cudaMalloc(&memory, 64 << 20), "cudaMalloc");
  expect_progress_during([](uint64_t*) { check(cudaFree(std::exchange(memory, nullptr)), "cudaFree"); });
  check(cudaFree(memory), "cudaFree");
}

TEST(Progress, GoesOnWhileTheHostLoadsAKernel) {
  expect_progress_during([](uint64_t*) { launch_for_the_first_time(); });
}

}  // namespace
}  // namespace heddle::test
