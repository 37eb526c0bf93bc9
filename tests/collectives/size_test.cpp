// Counts and offsets that need more than 32 bits. Buffers are filled and checked on the device.
#include <nvshmem_host.h>

#include "tests/collectives/driver/probes.hpp"
#include "tests/collectives/driver/program.hpp"
#include "tests/collectives/driver/reference.hpp"
#include "tests/collectives/driver/sizes.hpp"
#include "tests/collectives/size_kernels.hpp"

namespace heddle::test {
namespace {

/// Symmetric memory that nothing touches unless the test does.
auto allocate(size_t bytes) {
  std::unique_ptr<char, void (*)(void*)> memory(static_cast<char*>(nvshmem_malloc(bytes)), nvshmem_free);
  if (!memory) throw std::bad_alloc();
  return memory;
}

/// `c` is of bytes.
size_t wrong_bytes(const Case& c, char* dst, char* src) {
  if (c.team.rank() < 0) return 0;
  fill_with_noise(dst, destination_count(c), c.team.size());
  fill_with_noise(src, source_count(c), c.team.rank());
  call_once(c, dst, src);
  return count_wrong_bytes({c.kind, c.count, c.team.rank(), c.team.size(), c.root}, dst,
                           destination_count(c));
}

TEST(Size, BufferAcrossTwoHeapChunks) {
  const Snapshot before = snapshot(NVSHMEM_TEAM_WORLD);
  constexpr size_t kRoom = 4 << 20;
  const auto memory = allocate(before.heap_bytes + 2 * kRoom);
  char* seam = before.heap + before.heap_bytes;
  ASSERT_LT(memory.get() + kRoom / 4, seam) << "the allocation was meant to start in the old chunk";
  for (const Case& c : every_call({.type = Type::u8})) {
    if (synchronises(c.kind)) continue;
    EXPECT_EQ(wrong_bytes(c, seam - destination_count(c) / 2, seam + kRoom / 2), 0U) << describe(c);
    EXPECT_EQ(wrong_bytes(c, seam + kRoom / 2, seam - source_count(c) / 2), 0U) << describe(c);
  }
}

TEST(Size, SmallBuffersBeyond4GiB) {
  if (!emulated() && nvshmem_n_pes() > 4) GTEST_SKIP() << "that many PEs may not fit one GPU";
  constexpr size_t kOffset = size_t{4} << 30;
  const auto memory = allocate(kOffset + (4 << 20));
  char* buffers = memory.get() + kOffset;
  for (const Form form : {Form::thread, Form::warp, Form::block, Form::stream}) {
    for (const Case& c : every_call({.form = form, .type = Type::u8})) {
      if (synchronises(c.kind)) continue;
      EXPECT_EQ(wrong_bytes(c, buffers, buffers + (2 << 20)), 0U) << describe(c);
    }
  }
}

TEST(Size, MoreThan2To31Elements) {
  if (emulated() || !variable("HEDDLE_DOMAINS").empty()) GTEST_SKIP() << "takes too long here";
  if (nvshmem_n_pes() > 2) GTEST_SKIP() << "needs 8 GiB on each PE, so it runs with 1 or 2";
  constexpr size_t kCount = (size_t{1} << 31) + 4099;
  const size_t bytes = (kCount * nvshmem_n_pes() + 255) / 256 * 256;
  const auto memory = allocate(2 * bytes);
  for (const Form form : {Form::block, Form::stream}) {
    for (const Kind kind : kDataKinds) {
      const Case c{.kind = kind,
                   .form = form,
                   .count = kCount,
                   .type = Type::u8,
                   .root = nvshmem_n_pes() - 1,
                   .threads = 1024};
      if (form == Form::block && kind != Kind::reduce && kind != Kind::broadcast) continue;
      EXPECT_EQ(wrong_bytes(c, memory.get(), memory.get() + bytes), 0U) << describe(c);
    }
  }
}

}  // namespace
}  // namespace heddle::test
