#include <heddle/host.hpp>

#include "tests/runtime/fixture.hpp"
#include "tests/runtime/own_memory.hpp"
#include "tests/support/launch.hpp"

namespace heddle::test {
namespace {

/// A heap that grows in small steps and soon meets its limit.
class Heap : public OwnJob {
  void SetUp() override { restart({{"HEDDLE_HEAP_STEP", "4M"}, {"HEDDLE_HEAP_LIMIT", "64M"}}); }
};

int read_int(const void* address) {
  int value = 0;
  download(&value, address, sizeof value);
  return value;
}

TEST_F(Heap, GrowsWithoutMovingAndBlocksSpanItsChunks) {
  auto* first = static_cast<int*>(nvshmem_malloc(kMiB));
  upload(first, &me, sizeof me);
  const int right = (me + 1) % n;
  const void* on_right = nvshmem_ptr(first, right);

  auto* second = static_cast<char*>(nvshmem_malloc(10 * kMiB));
  EXPECT_EQ(second, reinterpret_cast<char*>(first) + kMiB) << "the rest of the first chunk is used";
  expect_symmetric(second, 10 * kMiB);
  expect_large_sum(second + 2 * kMiB);
  EXPECT_EQ(nvshmem_ptr(first, right), on_right);
  EXPECT_EQ(read_int(on_right), right);
}

TEST_F(Heap, AlignsAsAskedOnEveryPe) {
  EXPECT_EQ(reinterpret_cast<uintptr_t>(nvshmem_malloc(1)) % 512, 0U);
  for (const size_t alignment : {size_t{1}, size_t{4096}, 16 * kMiB}) {
    void* block = nvshmem_align(alignment, 100);
    expect_symmetric(block, 100);
    for (int pe = 0; pe < n; ++pe) {
      EXPECT_EQ(reinterpret_cast<uintptr_t>(nvshmem_ptr(block, pe)) % std::max<size_t>(alignment, 512), 0U);
    }
  }
}

TEST_F(Heap, EmptyRequestsAreNotCollective) {
  if (me != 0) return;
  EXPECT_EQ(nvshmem_malloc(0), nullptr);
  EXPECT_EQ(nvshmem_calloc(0, 8), nullptr);
  EXPECT_EQ(nvshmem_align(64, 0), nullptr);
  nvshmem_free(nullptr);
}

TEST_F(Heap, CallocZeroesReusedMemory) {
  void* dirty = nvshmem_malloc(1001);
  check(cudaMemset(dirty, 0xff, 1001), "cudaMemset");
  nvshmem_free(dirty);
  void* clean = nvshmem_calloc(143, 7);
  ASSERT_EQ(clean, dirty);
  std::vector<char> bytes(1001, 1);
  download(bytes.data(), clean, bytes.size());
  EXPECT_EQ(bytes, std::vector<char>(1001));
}

TEST_F(Heap, ReallocKeepsTheContents) {
  void* block = nvshmem_realloc(nullptr, 600);
  upload(block, &me, sizeof me);
  EXPECT_EQ(nvshmem_realloc(block, 5000), block) << "there is room behind it";
  void* obstacle = nvshmem_malloc(1);
  void* moved = nvshmem_realloc(block, 6 * kMiB);
  EXPECT_GT(moved, obstacle);
  EXPECT_EQ(nvshmem_realloc(moved, SIZE_MAX), nullptr);
  EXPECT_EQ(read_int(moved), me);
  expect_symmetric(moved, 6 * kMiB);
  EXPECT_EQ(nvshmem_realloc(moved, 0), nullptr);
  EXPECT_EQ(nvshmem_malloc(5000), block) << "the old place was freed";
}

TEST_F(Heap, RefusesWhatExceedsItsLimitAndGoesOn) {
  std::vector<void*> refused;
  const std::string output = stderr_of([&] {
    refused = {nvshmem_malloc(64 * kMiB + 1), nvshmem_malloc(SIZE_MAX), nvshmem_calloc(SIZE_MAX / 2 + 2, 2)};
  });
  EXPECT_EQ(refused, std::vector<void*>(3));
  EXPECT_EQ(times_said(output, "limit of 64M. Allocate less, or raise HEDDLE_HEAP_LIMIT"), 3);
  expect_symmetric(nvshmem_malloc(64 * kMiB), 64 * kMiB);
}

TEST_F(Heap, PointersOutsideItHaveNoPeerCopy) {
  char* block = static_cast<char*>(nvshmem_malloc(100));
  const Buffer<int> local(Memory::local, 1);
  EXPECT_EQ(nvshmem_ptr(block + 7, me), block + 7);
  EXPECT_EQ(nvshmem_ptr(local.data(), me), nullptr);
  EXPECT_EQ(nvshmem_ptr(block - 1, me), nullptr);
  EXPECT_EQ(nvshmem_ptr(block + 4 * kMiB, me), nullptr);
  EXPECT_EQ(nvshmem_ptr(block, n), nullptr);
  EXPECT_EQ(nvshmem_ptr(block, -1), nullptr);
  EXPECT_EQ(nvshmemx_mc_ptr(NVSHMEM_TEAM_INVALID, block), nullptr);
}

TEST_F(Heap, GrowthAndSplitsDoNotWaitForARunningKernel) {
  auto* signal = static_cast<uint64_t*>(nvshmem_calloc(1, sizeof(uint64_t)));
  const Stream waiting;
  const Stream releasing;
  nvshmemx_signal_wait_until_on_stream(signal, NVSHMEM_CMP_EQ, 1, waiting.get());
  nvshmem_free(nvshmem_calloc(20, kMiB));
  split(NVSHMEM_TEAM_WORLD, 0, 1, n);
  EXPECT_EQ(cudaStreamQuery(waiting.get()), cudaErrorNotReady);
  nvshmemx_signal_op_on_stream(signal, 1, NVSHMEM_SIGNAL_SET, me, releasing.get());
  waiting.wait();
}

TEST_F(Heap, ARegisteredBufferIsSymmetricAndKeepsItsMemory) {
  void* before = nvshmem_malloc(1);
  const OwnMemory own(4 * kMiB);
  upload(own.data(), &me, sizeof me);
  void* registered = nvshmemx_buffer_register_symmetric(own.data(), 4 * kMiB, 0);
  ASSERT_NE(registered, nullptr);
  EXPECT_EQ(read_int(registered), me);
  void* after = nvshmem_malloc(8 * kMiB);
  expect_symmetric(registered, 4 * kMiB);
  expect_large_sum(registered);
  EXPECT_EQ(read_int(own.data()), read_int(registered));
  EXPECT_EQ(nvshmemx_mc_ptr(NVSHMEM_TEAM_WORLD, registered) != nullptr,
            nvshmemx_mc_ptr(NVSHMEM_TEAM_WORLD, before) != nullptr);

  EXPECT_EQ(nvshmemx_buffer_unregister_symmetric(registered, 2 * kMiB), NVSHMEMX_ERROR_INVALID_VALUE);
  EXPECT_EQ(nvshmemx_buffer_unregister_symmetric(registered, 4 * kMiB), 0);
  EXPECT_EQ(nvshmem_ptr(registered, me), nullptr);
  expect_symmetric(after, 8 * kMiB);
  EXPECT_EQ(nvshmemx_buffer_register_symmetric(own.data(), 4 * kMiB, 0), registered)
      << "its place is used again";
  expect_large_sum(registered);
}

TEST_F(Heap, ABufferGetsItsPreferredAddressIfThatIsFreeOnAllPes) {
  const OwnMemory first(4 * kMiB);
  const OwnMemory second(2 * kMiB);
  char* const hole = static_cast<char*>(nvshmemx_buffer_register_symmetric(first.data(), 4 * kMiB, 0));
  void* const after = nvshmem_malloc(kMiB);
  ASSERT_EQ(nvshmemx_buffer_unregister_symmetric(hole, 4 * kMiB), 0);
  const auto address_for = [&](void* preferred) {
    void* got =
        nvshmemx_buffer_register_symmetric_at_preferred_address(second.data(), 2 * kMiB, preferred, 0);
    expect_symmetric(got, 2 * kMiB);
    nvshmemx_buffer_unregister_symmetric(got, 2 * kMiB);
    return got;
  };
  EXPECT_EQ(address_for(hole + 2 * kMiB), hole + 2 * kMiB);
  void* const otherwise = address_for(nullptr);
  for (void* const refused : {after, static_cast<void*>(hole + 4096), static_cast<void*>(first.data()),
                              static_cast<void*>(hole + (me == 0 && n > 1 ? 2 * kMiB : 1))}) {
    EXPECT_EQ(address_for(refused), otherwise);
  }
}

TEST_F(Heap, AnUnfitBufferOnOnePeIsRefusedOnAll) {
  const OwnMemory fit(4 * kMiB);
  const OwnMemory unshareable(4 * kMiB, false);
  const OwnMemory longer(8 * kMiB);
  std::vector<char> on_host(4 * kMiB);
  for (const auto& [unfit, why] : {std::pair{unshareable.data(), "it cannot be shared"},
                                   {longer.data(), "Register one whole allocation"},
                                   {on_host.data(), "it is not mapped VMM memory"}}) {
    char* buffer = me == n - 1 ? unfit : fit.data();
    void* registered = buffer;
    const std::string output =
        stderr_of([&] { registered = nvshmemx_buffer_register_symmetric(buffer, 4 * kMiB, 0); });
    EXPECT_EQ(registered, nullptr);
    EXPECT_EQ(times_said(output, why), 1) << output;
  }
}

TEST_F(Heap, LocalBuffersAreRegisteredOnce) {
  std::vector<int> on_host(4096, me);
  const Buffer<int> on_device(Memory::local, 16);
  const Buffer<int> target(Memory::symmetric, on_host.size());
  ASSERT_EQ(nvshmemx_buffer_register(on_host.data(), on_host.size() * sizeof(int)), 0);
  ASSERT_EQ(nvshmemx_buffer_register(on_device.data(), 64), 0);
  EXPECT_EQ(nvshmemx_buffer_register(&on_host.back(), 8), NVSHMEMX_ERROR_INVALID_VALUE);
  nvshmem_int_put(target.data(), on_host.data(), on_host.size(), (me + 1) % n);
  nvshmem_barrier_all();
  EXPECT_EQ(target.read(), std::vector(on_host.size(), (me + n - 1) % n));
  EXPECT_EQ(nvshmemx_buffer_unregister(on_host.data()), 0);
  nvshmemx_buffer_unregister_all();
  EXPECT_EQ(nvshmemx_buffer_unregister(on_device.data()), NVSHMEMX_ERROR_INVALID_VALUE);
}

using Objects = Heap;

TEST_F(Objects, ABufferOwnsItsBlock) {
  double* address = nullptr;
  {
    host::Buffer<double> first(1000);
    address = first.data();
    const host::Buffer<double> second = std::move(first);
    EXPECT_EQ(second.size_bytes(), 8000U);
    EXPECT_EQ(second.on(n - 1), nvshmem_ptr(address, n - 1));
    EXPECT_EQ(second.multicast(host::Team::world()), nvshmemx_mc_ptr(NVSHMEM_TEAM_WORLD, address));
    EXPECT_THROW((void)second.on(n), host::Exception);
    expect_symmetric(address, second.size_bytes());
  }
  const host::Buffer<double> again(1000);
  EXPECT_EQ(again.data(), address);
  EXPECT_EQ(read_int(address), 0);
}

TEST_F(Objects, ExhaustionThrowsOnEveryPe) {
  try {
    const host::Buffer<double> huge(SIZE_MAX / 4);
    FAIL() << "no exception";
  } catch (const host::Exception& error) {
    EXPECT_EQ(error.status(), NVSHMEMX_ERROR_OUT_OF_MEMORY);
    EXPECT_TRUE(std::string(error.what()).starts_with("heddle::host::Buffer: ")) << error.what();
  }
}

TEST_F(Objects, ATeamOwnsItsHandle) {
  const host::Session nested;
  EXPECT_EQ(nested.my_pe(), me);
  int handle = 0;
  {
    const host::Team last = host::Team::world().split(n - 1, 1, 1);
    handle = last.handle();
    expect_team(handle, {n - 1});
    EXPECT_EQ(last ? last.pe(0) : n - 1, n - 1);
    EXPECT_THROW((void)last.pe(1), host::Exception);
    const auto [row, column] = host::Team::world().split_2d(2);
    EXPECT_EQ(column.rank() * 2 + row.rank(), me);
  }
  EXPECT_EQ(nvshmem_team_n_pes(handle), -1);
}

}  // namespace
}  // namespace heddle::test
