// Memory outside the heap, where NVSHMEM happens to take it and programs rely on that.
#include "tests/api/fixture.hpp"

namespace heddle::test {
namespace {

using OwnMemory = Ring;

TEST_F(OwnMemory, ServesAsTheRemoteSideOnTheCallersPe) {
  for (const Scope scope : kScopes) {
    for (const Verb verb : {Verb::put, Verb::put_signal, Verb::iput, Verb::get, Verb::iget}) {
      for (const size_t count : {8, 40001}) {
        SCOPED_TRACE(testing::Message()
                     << static_cast<int>(scope) << " " << static_cast<int>(verb) << " " << count);
        const Buffer<float> src(Memory::local, count);
        const Buffer<float> dst(Memory::local, count);
        const Buffer<uint64_t> signal(Memory::local, 1);
        src.write(values<float>(me, count));
        signal.write({2});
        const bool strided = verb == Verb::iput || verb == Verb::iget;
        issue(scope, {verb, 4, dst.data() + (strided ? count - 1 : 0), src.data() + (strided ? count - 1 : 0),
                      count, me, strided ? -1 : 1, strided ? -1 : 1, signal.data(), 3, NVSHMEM_SIGNAL_ADD});
        EXPECT_EQ(dst.read(), src.read());
        EXPECT_EQ(signal.read()[0], verb == Verb::put_signal ? 5U : 2U);
        EXPECT_TRUE(dst.guards_intact());
      }
    }
  }
}

TEST_F(OwnMemory, TakesValuesAndAtomicsLikeTheHeap) {
  for (const Scope scope : {Scope::thread, Scope::host}) {
    const Zeros<int64_t> symmetric(2);
    const Buffer<int64_t> own(Memory::local, 2);
    own.write({0, 0});
    EXPECT_EQ(run_word_script(scope, own.data(), me), run_word_script(scope, symmetric.data(), me));
    EXPECT_EQ(own.read(), symmetric.read());
  }
}

TEST_F(OwnMemory, CanBeWaitedOn) {
  const Buffer<uint64_t> signals(Memory::local, 2);
  signals.write({0, 0});
  const Stream stream;
  start_waiting_kernel(signals.data(), stream.get());
  nvshmemx_signal_op(signals.data(), 1, NVSHMEM_SIGNAL_SET, me);
  nvshmemx_signal_wait_until_on_stream(signals.data(), NVSHMEM_CMP_EQ, 1, stream.get());
  stream.wait();
  EXPECT_EQ(signals.read(), (std::vector<uint64_t>{1, 1}));
}

TEST_F(OwnMemory, IsTheSourceOfAReductionOnTheHostOrAStream) {
  for (const size_t count : {3, 70001}) {
    const Buffer<float> src(Memory::local, count * pes);
    const Zeros<float> dst(count);
    src.write(values<float>(me, src.size()));
    const auto sums_from = [&](size_t first) {
      std::vector<float> sums(count);
      for (size_t i = 0; i < count * pes; ++i)
        sums[i % count] += value<float>(static_cast<int>(i / count), first + i % count);
      return sums;
    };
    ASSERT_EQ(nvshmem_float_sum_reduce(NVSHMEM_TEAM_WORLD, dst.data(), src.data(), count), 0);
    EXPECT_EQ(dst.read(), sums_from(0));
    ASSERT_EQ(nvshmemx_float_sum_reducescatter_on_stream(NVSHMEM_TEAM_WORLD, dst.data(), src.data(), count,
                                                         nullptr),
              0);
    EXPECT_EQ(dst.read(), sums_from(count * me));
  }
}

}  // namespace
}  // namespace heddle::test
