// Held-back stores, multimem instructions and traffic counts. Kernels here look at memory through plain
// pointers, and so see what other GPUs would.
#include <heddle_emulator/multimem_hooks.hpp>
#include <heddle_emulator/thread_hooks.hpp>
#include <random>
#include <set>

#include "tests/machine/bench.hpp"

namespace heddle::test {
namespace {

using namespace emulator;
using Stores = Team;
using Multimem = Team;
using MultimemDeathTest = Team;

template <class T>
void put(void* address, T value, Order order = Order::weak) {
  store(address, &value, sizeof value, order);
}

template <class T>
T get(const void* address) {
  T value{};
  load(&value, address, sizeof value, Order::weak);
  return value;
}

template <class T>
T load_reduce(const void* address, Element element, Reduction reduction, Accumulate accumulate = {}) {
  T value{};
  multimem_load_reduce(&value, address, sizeof value, element, reduction, accumulate, Order::weak);
  return value;
}

TEST_F(Stores, AFlagOvertakesDataUnlessItIsReleased) {
  const auto overtakings = [&](bool released) {
    int count = 0;
    const auto send = [&](Lane lane) {
      for (uint64_t round = 1; round <= 50; ++round) {
        if (lane.thread == 1) put(&at<uint64_t>(1), round);
        sync_block();
        if (lane.thread == 0) {
          if (released) fence(Fence::release);
          put(&at<uint64_t>(1, 8), round, Order::relaxed);
          while (at<volatile uint64_t>(1, 8) != round) yield();
          if (at<volatile uint64_t>(1) != round) ++count;
        }
        sync_block();
      }
    };
    EXPECT_EQ(run_block(0, 2, send), cudaSuccess);
    EXPECT_EQ(at<uint64_t>(1), 50U);
    return count;
  };
  EXPECT_EQ(overtakings(true), 0);
  EXPECT_GT(overtakings(false), 25);
}

TEST_F(Stores, AWeakStoreLandsWithoutARelease) {
  const auto store_and_watch = [&](Lane) {
    put(memory[1], 7);
    EXPECT_EQ(at<int>(1), 0);
    while (at<volatile int>(1) != 7) yield();
  };
  EXPECT_EQ(run_block(0, 1, store_and_watch), cudaSuccess);
}

TEST_F(Stores, SixteenBytesTear) {
  int torn = 0;
  run_block(0, 1, [&](Lane) {
    for (uint64_t round = 1; round <= 100; ++round) {
      put(memory[1], std::array{round, round}, Order::relaxed);
      if (at<uint64_t>(1) != at<uint64_t>(1, 8)) ++torn;
      fence(Fence::release);
    }
  });
  EXPECT_GT(torn, 0);
}

TEST_F(Stores, ABlockSeesItsOwnAccessesInProgramOrder) {
  constexpr size_t kBytes = 256;
  std::array<char, kBytes> expected{};
  std::mt19937_64 random(7);
  int wrong = 0;
  run_block(0, 1, [&](Lane) {
    for (int step = 0; step < 20000; ++step) {
      const size_t bytes = size_t{1} << random() % 5;
      const size_t offset = random() % (kBytes / bytes) * bytes;
      std::array<uint64_t, 2> value{random(), random()};
      const uint64_t action = random() % 8;
      if (action < 5) {
        store(memory[1] + offset, value.data(), bytes, action < 3 ? Order::weak : Order::relaxed);
        std::memcpy(&expected[offset], value.data(), bytes);
      } else if (action == 5 && bytes == 8) {
        const uint64_t old = atomic(Atomic::exchange, memory[1] + offset, 8, value[0], 0);
        wrong += std::memcmp(&old, &expected[offset], 8) != 0 ? 1 : 0;
        std::memcpy(&expected[offset], value.data(), 8);
      } else if (action == 6) {
        load(value.data(), memory[1] + offset, bytes, Order::weak);
        wrong += std::memcmp(value.data(), &expected[offset], bytes) != 0 ? 1 : 0;
      } else if (random() % 16 == 0) {
        yield();
      }
    }
  });
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(std::memcmp(memory[1], expected.data(), kBytes), 0);
}

TEST_F(Stores, ASpinOnAnAtomicLetsOtherThreadsRun) {
  const auto take_turns = [&](Lane lane) {
    const auto turn = static_cast<uint64_t>(lane.thread);
    while (atomic(Atomic::compare_exchange, memory[1], 4, turn + 1, turn) != turn) {
    }
  };
  EXPECT_EQ(run_block(0, 8, take_turns), cudaSuccess);
  EXPECT_EQ(at<int>(1), 8);
}

TEST_F(Stores, RefusesMisalignedAndForbiddenAccesses) {
  EXPECT_TRUE(kernel_refused([&](Lane) { put(memory[1] + 4, uint64_t{1}); }, "st: misaligned address"));
  EXPECT_TRUE(kernel_refused([&](Lane) { get<int>(memory[1]); }, "device 7 has no such access", 1, 7));
}

TEST_F(Stores, TrafficIsCountedByPathClassAndLink) {
  run_block(0, 1, [&](Lane) {
    put(memory[0], uint64_t{1});
    put(memory[1], uint64_t{1});
    put(memory[2], 1, Order::relaxed);
    get<uint16_t>(memory[2]);
    const std::array<float, 4> value{};
    multimem_store(multicast + 16, value.data(), 16, Element::f32, Order::weak);
    load_reduce<uint32_t>(multicast, Element::u32, Reduction::add);
  });
  EXPECT_EQ(traffic({.path = Path::peer}), 14U);
  EXPECT_EQ(traffic({.path = Path::peer, .from = 0, .to = 1}), 8U);
  EXPECT_EQ(traffic({.path = Path::peer, .from = 2, .to = 0}), 2U);
  EXPECT_EQ(traffic({.access = Access::strong}), 4U);
  EXPECT_EQ(traffic({.from = 0, .to = kSwitch}), 16U + 4U);
  EXPECT_EQ(traffic({.from = 1, .to = kSwitch}), 4U);
  EXPECT_EQ(traffic({.from = kSwitch}), 3 * 16U + 4U);
  reset_traffic();
  EXPECT_EQ(traffic({}), 0U);
}

TEST_F(Stores, FencesAndWaitsAreInSeriesOnlyAcrossAMeeting) {
  for (const bool meet : {false, true}) {
    take_series();
    run_block(0, 64, [&](Lane lane) {
      const auto wait_and_pass_on = [&] {
        int flag = 0;
        for (int poll = 0; poll < 3; ++poll) load(&flag, memory[0], sizeof flag, Order::relaxed);
        end_poll();
        end_poll();  // with no load, which is none
        fence(Fence::acquire);
        fence(Fence::release);
        put(memory[1], flag, Order::relaxed);
      };
      if (lane.thread < 8) wait_and_pass_on();
      if (meet) sync_block();
      if (lane.thread == 40) wait_and_pass_on();
      if (lane.thread >= 60) fence(Fence::alias);
    });
    const Series series = take_series();
    EXPECT_EQ(series.waits, meet ? 2U : 1U);
    EXPECT_EQ(series.polls, meet ? 2U : 1U);
    EXPECT_EQ(series.releases, meet ? 2U : 1U);
    EXPECT_EQ(series.proxy_fences, 1U);
  }
}

TEST_F(Multimem, LoadReduceCombinesTheReplicas) {
  for (int member = 0; member < kMembers; ++member) {
    at<int32_t>(member) = 1 - member;
    at<double>(member, 8) = 0.5 * (member + 1);
    at<uint32_t>(member, 16) = 0x7e387e38;  // e4m3: 1, 448, 1, 448
  }
  run_block(0, 1, [&](Lane) {
    EXPECT_EQ(load_reduce<int32_t>(multicast, Element::s32, Reduction::min), -1);
    EXPECT_EQ(load_reduce<uint32_t>(multicast, Element::u32, Reduction::min), 0U);
    EXPECT_EQ(load_reduce<uint32_t>(multicast, Element::b32, Reduction::bit_xor), ~1U);
    EXPECT_EQ(load_reduce<double>(multicast + 8, Element::f64, Reduction::add), 3.0);
    EXPECT_EQ(load_reduce<uint32_t>(multicast + 16, Element::e4m3, Reduction::add), 0x7e447e44U);
  });
}

TEST_F(Multimem, NarrowSumsDependOnTheOrderUnlessTheyAccumulateWide) {
  for (int member = 0; member < kMembers; ++member)
    at<uint32_t>(member) = member == 0 ? 0x4380 : 0x3f80;  // 256, 1
  std::set<uint32_t> narrow;
  std::set<uint32_t> wide;
  run_block(0, 1, [&](Lane) {
    for (int round = 0; round < 100; ++round) {
      narrow.insert(load_reduce<uint32_t>(multicast, Element::bf16, Reduction::add));
      wide.insert(load_reduce<uint32_t>(multicast, Element::bf16, Reduction::add, Accumulate::f32));
    }
  });
  EXPECT_EQ(narrow, (std::set<uint32_t>{0x4380, 0x4381}));
  EXPECT_EQ(wide, std::set<uint32_t>{0x4381});
}

TEST_F(Multimem, ReplicasChangeOneByOne) {
  int uneven_stores = 0;
  int uneven_sums = 0;
  run_block(0, 1, [&](Lane) {
    const uint64_t one = 1;
    for (uint64_t round = 1; round <= 100; ++round) {
      multimem_store(multicast, &round, 8, Element::b64, Order::release);
      multimem_reduce(multicast + 8, &one, 8, Element::u64, Reduction::add, Order::relaxed);
      if (at<uint64_t>(1) != at<uint64_t>(2)) ++uneven_stores;
      if (at<uint64_t>(1, 8) != at<uint64_t>(2, 8)) ++uneven_sums;
    }
  });
  EXPECT_GT(uneven_stores, 0);
  EXPECT_GT(uneven_sums, 0);
  for (int member = 0; member < kMembers; ++member) {
    EXPECT_EQ(at<uint64_t>(member), 100U);
    EXPECT_EQ(at<uint64_t>(member, 8), 100U);
  }
}

TEST_F(Multimem, RefusesWhatTheHardwareLeavesUndefined) {
  const auto sum = [](const void* address) {
    return [=](Lane) { load_reduce<uint32_t>(address, Element::u32, Reduction::add); };
  };
  const int one = 1;
  EXPECT_TRUE(
      kernel_refused([&](Lane) { get<int>(multicast); }, "ld: a plain access to the multicast address"));
  EXPECT_TRUE(
      kernel_refused([&](Lane) { put(multicast, 1); }, "st: a plain access to the multicast address"));
  EXPECT_TRUE(kernel_refused([&](Lane) { atomic(Atomic::add, multicast, 4, 1, 0); }, "atom: a plain access"));
  EXPECT_TRUE(kernel_refused(sum(memory[0]), "is not a multicast address"));
  EXPECT_TRUE(kernel_refused([&](Lane) { multimem_store(memory[0], &one, 4, Element::b32, Order::weak); },
                             "is not a multicast address"));
  EXPECT_TRUE(kernel_refused(sum(multicast + kGranule), "offset 2097152 is not bound"));
  EXPECT_TRUE(kernel_refused(sum(multicast + 2), "misaligned address"));
  EXPECT_TRUE(kernel_refused([&](Lane) { load_reduce<float>(multicast, Element::f32, Reduction::min); },
                             "no form .min.f32"));
  EXPECT_TRUE(kernel_refused([&](Lane) { load_reduce<uint64_t>(multicast, Element::u32, Reduction::add); },
                             "no form of 8 bytes"));
}

TEST_F(MultimemDeathTest, ADereferenceIsNamedToo) {
  EXPECT_DEATH(run_block(0, 1, [&](Lane) { *reinterpret_cast<volatile int*>(multicast) = 1; }),
               "a plain access to a multicast address");
}

}  // namespace
}  // namespace heddle::test
