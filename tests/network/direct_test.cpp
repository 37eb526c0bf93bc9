// Puts and gets from heap to heap, between two PEs whose adapters can access their heaps.
#include <gtest/gtest.h>
#include <nvshmem_host.h>

#include <heddle/abi/network.hpp>

#include "tests/network/kernels.hpp"
#include "tests/runtime/own_memory.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/data.hpp"
#include "tests/support/job.hpp"

namespace heddle::test {
namespace {

constexpr size_t kMiB = 1 << 20;

int partner() { return 1 - nvshmem_my_pe(); }

std::vector<char> bytes_of(int pe, size_t count) {
  std::vector<char> bytes(count);
  for (size_t i = 0; i < count; ++i) bytes[i] = static_cast<char>(noise(pe, i, count));
  return bytes;
}

/// Runs the kernel that `launch` enqueues, and gives the bytes that went through the ring.
template <class Launch>
size_t staged_bytes(Launch launch) {
  nvshmem_barrier_all();
  const abi::Network& network = *state_of_kernels()->network;
  abi::Position position = network.reserved;
  launch();
  check(cudaStreamSynchronize(nullptr), "kernel");
  size_t bytes = 0;
  while (position != network.reserved) {
    const abi::Request request = abi::request_of(state_of_kernels()->ring->entry_at(position).request);
    position += request.units;
    bytes += abi::is_direct(request.opcode) ? 0 : request.bytes;
  }
  nvshmem_barrier_all();
  return bytes;
}

/// Both PEs put to each other, or get. Gives this one's staged bytes.
size_t exchange(bool puts, char* dst, char* src, size_t bytes, uint32_t threads = 64) {
  upload(src, bytes_of(nvshmem_my_pe(), bytes).data(), bytes);
  const size_t staged =
      staged_bytes([&] { (puts ? put_bytes : get_bytes)(dst, src, bytes, partner(), threads); });
  std::vector<char> found(bytes);
  download(found.data(), dst, bytes);
  EXPECT_TRUE(found == bytes_of(partner(), bytes));
  return staged;
}

void expect_any_size_and_alignment(bool puts) {
  const bool is_on = variable("HEDDLE_GPUDIRECT") != "off";
  Random random(seed());
  for (int turn = 0; turn < 12; ++turn) {
    const size_t bytes = 1 + random.below(turn % 2 == 0 ? 3 * kMiB : 100'000);
    const auto threads = static_cast<uint32_t>(1 + random.below(100));
    SCOPED_TRACE(testing::Message() << bytes << " bytes by " << threads << " threads");
    const Buffer<char> src(Memory::symmetric, bytes, random.below(64));
    const Buffer<char> dst(Memory::symmetric, bytes, random.below(64));
    const size_t staged = exchange(puts, dst.data(), src.data(), bytes, threads);
    // Only a short last piece is copied.
    EXPECT_TRUE(is_on ? staged < abi::kLeastDirectBytes : staged == bytes) << staged;
    EXPECT_TRUE(src.guards_intact() && dst.guards_intact());
  }
}

TEST(Direct, PutsTakeAnySizeAndAlignment) { expect_any_size_and_alignment(true); }
TEST(Direct, GetsTakeAnySizeAndAlignment) { expect_any_size_and_alignment(false); }

TEST(Direct, MemoryOutsideTheHeapIsCopied) {
  const Buffer<char> local(Memory::local, kMiB);
  const Buffer<char> symmetric(Memory::symmetric, kMiB);
  EXPECT_EQ(exchange(true, symmetric.data(), local.data(), kMiB), kMiB);
  EXPECT_EQ(exchange(false, local.data(), symmetric.data(), kMiB), kMiB);
}

TEST(Direct, AMoveStaysBehindEarlierCopies) {
  constexpr size_t kBytes = abi::kChunkBytes;
  const Buffer<char> early(Memory::local, kBytes);
  const Buffer<char> late(Memory::symmetric, kBytes);
  const Buffer<char> dst(Memory::symmetric, kBytes);
  const Buffer<char> back(Memory::symmetric, kBytes);
  early.write(bytes_of(2, kBytes));
  late.write(bytes_of(3, kBytes));
  for (int turn = 0; turn < 10; ++turn) {
    dst.poison();
    staged_bytes(
        [&] { put_then_get_and_put(dst.data(), early.data(), back.data(), late.data(), kBytes, partner()); });
    ASSERT_TRUE(back.read() == early.read());
    ASSERT_TRUE(dst.read() == late.read());
  }
}

// Last, since the heap never shrinks.
TEST(Direct, MovesCrossTheHeapsChunksAndEndAtMemoryThatAdaptersCannotAccess) {
  const auto add_chunk = [](const OwnMemory& memory) {
    return static_cast<char*>(nvshmemx_buffer_register_symmetric(memory.data(), 2 * kMiB, 0));
  };
  const OwnMemory first(2 * kMiB);
  const OwnMemory second(2 * kMiB);
  const OwnMemory third(2 * kMiB);
  const OwnMemory unfit_on_one(2 * kMiB, true, nvshmem_my_pe() == 0);
  char* const start = add_chunk(first);
  ASSERT_EQ(add_chunk(second), start + 2 * kMiB);
  ASSERT_EQ(add_chunk(third), start + 4 * kMiB);
  ASSERT_EQ(add_chunk(unfit_on_one), start + 6 * kMiB);
  for (const bool puts : {true, false}) {
    // One piece, which meets a boundary on each side, at different places.
    EXPECT_EQ(exchange(puts, start + 2 * kMiB - 1001, start + 4 * kMiB - 70'003, abi::kChunkBytes, 1), 0);
    EXPECT_EQ(exchange(puts, start + 6 * kMiB, start, kMiB), kMiB);
    EXPECT_EQ(exchange(puts, start, start + 6 * kMiB, kMiB), kMiB);
  }
  for (int chunk = 0; chunk < 4; ++chunk)
    EXPECT_EQ(nvshmemx_buffer_unregister_symmetric(start + chunk * (2 * kMiB), 2 * kMiB), 0);
}

}  // namespace
}  // namespace heddle::test
