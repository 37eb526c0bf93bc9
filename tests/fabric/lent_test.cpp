// Puts, gets, signals and collectives of a block that has lent shared memory, on whatever route the job has.
#include <algorithm>

#include "tests/api/fixture.hpp"
#include "tests/fabric/lent_kernels.hpp"

namespace heddle::test {
namespace {

using abi::Kind;
using Lent = Ring;

const Shape kLending{.threads = kLendingThreads, .shared_bytes = kLendingSharedBytes};

TEST_F(Lent, AnySizeAndAlignmentArrivesFromAnyGroup) {
  constexpr Kind kKinds[] = {Kind::put, Kind::get, Kind::put_signal};
  constexpr abi::Scope kGroups[] = {abi::Scope::thread, abi::Scope::warp, abi::Scope::block};
  constexpr size_t kSizes[] = {0, 1, 15, 16, 48, 1001, 2048, kMostSharedData};
  constexpr uint32_t kLoans[] = {1152, 1500, kMostLentBytes};
  const Buffer<unsigned char> local(Memory::local, kMostSharedData + 16);
  const Buffer<unsigned char> symmetric(Memory::symmetric, local.size());
  const Zeros<uint64_t> signals(4);

  Random random(seed());
  for (int round = 0; round < (full() ? 1200 : 240); ++round) {
    // Only such a transfer outlives its call, so that the flush or the quiet must wait for it.
    const bool outlives = random.one_in(2);
    const bool aligned = outlives || random.one_in(2);
    const auto offset = [&] { return static_cast<ptrdiff_t>(aligned ? 0 : random.below(16)); };
    const ptrdiff_t here = offset();
    const ptrdiff_t there = offset();
    const ptrdiff_t word = round % 2;  // the fabric moves two at once
    const LentTransfer t{random.pick(kKinds),
                         random.pick(kGroups),
                         !outlives && random.one_in(2),
                         local.data() + here,
                         symmetric.data() + there,
                         outlives ? 16 * (1 + random.below(32)) : random.pick(kSizes),
                         next,
                         !outlives && random.one_in(3) ? -1 : static_cast<int>(offset()),
                         random.pick(kLoans),
                         signals.data() + word};
    const auto own_data = [&](int pe) { return values<unsigned char>(pe, local.size(), 2 * round); };
    const auto shared_data = [&](int pe) { return values<unsigned char>(pe, local.size(), 2 * round + 1); };
    local.write(own_data(me));
    symmetric.write(shared_data(me));
    signals.write({10, 10, 10, 10});
    nvshmem_barrier_all();
    run(kLending, lending_kernel(), t);
    nvshmem_barrier_all();

    std::vector<unsigned char> wanted_here = own_data(me);
    std::vector<unsigned char> wanted_there = shared_data(me);
    if (t.kind == Kind::get) {
      std::copy_n(shared_data(next).begin() + there, t.bytes, wanted_here.begin() + here);
    } else {
      std::copy_n(own_data(previous).begin() + here, t.bytes, wanted_there.begin() + there);
    }
    std::vector<uint64_t> wanted_signals(4, 10);
    wanted_signals[word] += t.kind == Kind::put_signal ? 5 : 0;
    wanted_signals[word + 1] = 7;
    ASSERT_TRUE(local.read() == wanted_here && symmetric.read() == wanted_there &&
                signals.read() == wanted_signals && local.guards_intact() && symmetric.guards_intact())
        << "round " << round << ": kind " << static_cast<int>(t.kind) << ", scope "
        << static_cast<int>(t.scope) << ", blocking " << t.blocking << ", " << t.bytes << " bytes, offsets "
        << here << ", " << there << " and " << t.shared_offset;
  }
}

TEST_F(Lent, CollectivesGiveTheSameResults) {
  for (const size_t count : {1, 333, 5000}) {
    const Zeros<int> data(2 * count);
    std::vector<int> wanted = values<int>(me, count);
    data.write(wanted);
    wanted.resize(2 * count);
    for (size_t i = 0; i < count * pes; ++i)
      wanted[count + i % count] += value<int>(static_cast<int>(i / count), i % count);
    run(kLending, lending_sum_kernel(),
        LentTransfer{Kind::reduce, abi::Scope::block, true, nullptr,
                     reinterpret_cast<unsigned char*>(data.data()), count * sizeof(int), me});
    EXPECT_EQ(data.read(), wanted);
  }
}

TEST_F(Lent, TheTmaTransportServesOrSaysWhyNot) {
  const Buffer<unsigned char> local(Memory::local, 64);
  const Buffer<int> status(Memory::local, 1);
  local.write(values<unsigned char>(me, local.size()));
  const auto put = [&](bool by_endpoints, size_t bytes, uint32_t lent_bytes) {
    const Zeros<unsigned char> symmetric(local.size());
    run(kLending, engine_kernel(by_endpoints),
        LentTransfer{Kind::put, abi::Scope::block, false, local.data(), symmetric.data(), bytes, next, 0,
                     lent_bytes, nullptr, status.data()});
    nvshmem_barrier_all();
    std::vector<unsigned char> wanted = values<unsigned char>(previous, status.read()[0] == 0 ? bytes : 0);
    wanted.resize(local.size());
    EXPECT_EQ(symmetric.read(), wanted);
    return status.read()[0];
  };
  if (pes == 1) GTEST_SKIP() << "needs a peer";
  const bool has_pointers = nvshmem_team_n_pes(NVSHMEM_TEAM_SHARED) > 1;
  const bool has_endpoints = nvshmem_team_n_pes(NVSHMEM_TEAM_CFT_SHARED) > 1;
  EXPECT_EQ(put(false, 64, kMostLentBytes), has_pointers ? 0 : NVSHMEMX_ERROR_NOT_SUPPORTED);
  EXPECT_EQ(put(true, 63, kMostLentBytes), has_endpoints ? 0 : NVSHMEMX_ERROR_NOT_SUPPORTED);
  EXPECT_EQ(put(false, 63, kMostLentBytes),
            has_pointers ? NVSHMEMX_ERROR_INVALID_VALUE : NVSHMEMX_ERROR_NOT_SUPPORTED);
  EXPECT_EQ(put(has_endpoints, 64, 1000), NVSHMEMX_ERROR_NOT_SUPPORTED) << "too small a loan is none";
}

}  // namespace
}  // namespace heddle::test
