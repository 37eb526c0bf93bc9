// Puts and gets of every form and scope, against a byte-by-byte reference.
#include <algorithm>
#include <array>
#include <cstring>

#include "tests/api/fixture.hpp"

namespace heddle::test {
namespace {

using Bytes = std::vector<unsigned char>;
constexpr size_t kArena = size_t{96} << 10;

Bytes pattern(int pe, uint64_t round, size_t bytes) {
  Bytes result(bytes);
  for (size_t i = 0; i < bytes; ++i)
    result[i] = static_cast<unsigned char>(noise(pe, i / 8, round) >> i % 8 * 8);
  return result;
}

/// A move whose buffers are given as the byte offsets of their first elements.
struct Case {
  Move move;
  size_t dst_offset = 0;
  size_t src_offset = 0;
  bool to_self = false;
  bool pageable = false;  ///< the local side is ordinary host memory
};

struct Transfers : Ring {
  void verify(Scope scope, Case c, size_t bytes = kArena) {
    const bool is_get = c.move.verb >= Verb::get;
    const bool signals = c.move.verb == Verb::put_signal || c.move.verb == Verb::put_signal_nbi;
    const Buffer<unsigned char> remote(Memory::symmetric, bytes);
    const Buffer<unsigned char> local(Memory::local, bytes);
    Bytes host = is_get ? Bytes(bytes, kPoison) : pattern(me, ++round, bytes);
    is_get ? remote.write(pattern(me, ++round, bytes)) : local.write(host);
    signal.write({1000});
    nvshmem_barrier_all();

    unsigned char* const here = c.pageable ? host.data() : local.data();
    c.move.dst = (is_get ? here : remote.data()) + c.dst_offset;
    c.move.src = (is_get ? remote.data() : here) + c.src_offset;
    c.move.pe = c.to_self ? me : next;
    c.move.signal = signal.data();
    c.move.signal_value = 7;
    c.move.signal_op = round % 2 == 0 ? NVSHMEM_SIGNAL_SET : NVSHMEM_SIGNAL_ADD;
    issue(scope, c.move);
    nvshmem_sync_all();

    const Bytes source = pattern(c.to_self ? me : (is_get ? next : previous), round, bytes);
    Bytes expected(bytes, kPoison);
    for (size_t i = 0; i < c.move.count; ++i) {
      const auto step = static_cast<ptrdiff_t>(i * c.move.width);
      std::memcpy(&expected[c.dst_offset + step * c.move.dst_stride],
                  &source[c.src_offset + step * c.move.src_stride], c.move.width);
    }
    const Bytes found = !is_get ? remote.read() : (c.pageable ? host : local.read());
    const auto first_wrong = static_cast<size_t>(std::ranges::mismatch(found, expected).in1 - found.begin());
    EXPECT_EQ(first_wrong, bytes) << "scope " << int(scope) << ", verb " << int(c.move.verb) << ", "
                                  << c.move.count << " elements of " << c.move.width << ", offsets "
                                  << c.dst_offset << " and " << c.src_offset << ", strides "
                                  << c.move.dst_stride << " and " << c.move.src_stride;
    EXPECT_TRUE(remote.guards_intact() && local.guards_intact());
    EXPECT_EQ(nvshmem_signal_fetch(signal.data()), !signals ? 1000U : (round % 2 == 0 ? 7U : 1007U));
  }

  /// Equal on all PEs.
  Case random_case(Scope scope, Verb verb, size_t width) {
    Case c{.move = {.verb = verb, .width = width}};
    c.move.count = random.pick(std::array<size_t, 8>{0, 1, 4, 16, 29, 70, 257, 1009});
    if (verb == Verb::iput || verb == Verb::iget) {
      c.move.dst_stride = random.pick(std::array{1, 2, 5, -3});
      c.move.src_stride = random.pick(std::array{0, 1, 3, -1});
    }
    const auto offset = [&](ptrdiff_t stride) {
      const size_t skew = random.one_in(2) ? 0 : random.below(16) * (width == 4 ? 4 : 1);
      return skew + (stride < 0 ? c.move.count * width * static_cast<size_t>(-stride) : 0);
    };
    c.dst_offset = offset(c.move.dst_stride);
    c.src_offset = offset(c.move.src_stride);
    c.to_self = random.one_in(5);
    c.pageable = scope == Scope::host && random.one_in(2);
    return c;
  }

  Random random{seed()};
  uint64_t round = 0;
  Zeros<uint64_t> signal;
};

TEST_F(Transfers, EveryVerbAtEveryScope) {
  for (int repeat = 0; repeat < (full() ? 3 : 1); ++repeat) {
    for (const Scope scope : kScopes) {
      for (int verb = 0; verb <= static_cast<int>(Verb::iget); ++verb) {
        for (const size_t width : {1, 4, 16})
          verify(scope, random_case(scope, static_cast<Verb>(verb), width));
      }
    }
  }
}

// A warp moves 128 packs in a turn, and those that have none stay out of the call.
TEST_F(Transfers, EndAnywhereInTheTurnsOfTheWarps) {
  for (const auto& [scope, threads] :
       {std::pair{Scope::warp, 32U}, {Scope::block, 96U}, {Scope::block, 70U}}) {
    for (const size_t count : {0, 31, 127, 128, 129, 256, 383, 384, 385, 900}) {
      const Verb verb = random.pick(std::array{Verb::put, Verb::put_signal, Verb::get});
      for (const size_t offset : {0, 4}) {
        verify(
            scope,
            {.move = {.verb = verb, .width = 16, .count = count, .threads = threads}, .dst_offset = offset},
            size_t{16} << 10);
      }
    }
  }
}

TEST_F(Transfers, LargeFromTheHostAndOnStreams) {
  constexpr size_t kCount = 20011;
  for (const Verb verb : {Verb::put_signal, Verb::get, Verb::iput, Verb::iget}) {
    const ptrdiff_t stride = verb == Verb::iput || verb == Verb::iget ? 2 : 1;
    const Move move{.verb = verb, .width = 16, .count = kCount, .dst_stride = stride};
    verify(Scope::stream, {.move = move}, kCount * 32);
    verify(Scope::host, {.move = move, .pageable = true}, kCount * 32);
  }
}

TEST_F(Transfers, DestinationMayEqualSource) {
  const Buffer<unsigned char> buffer(Memory::symmetric, 999);
  buffer.write(pattern(me, 0, 999));
  for (const Scope scope : kScopes)
    issue(scope, {.dst = buffer.data(), .src = buffer.data(), .count = 999, .pe = me});
  EXPECT_EQ(buffer.read(), pattern(me, 0, 999));
}

TEST_F(Transfers, ASignalImpliesItsData) {
  if (pes == 1) GTEST_SKIP() << "needs a peer";
  const Buffer<uint32_t> inbox(Memory::symmetric, 1024);
  for (const Scope scope : {Scope::thread, Scope::warp, Scope::block}) {
    for (const uint32_t count : {4, 101, 1024}) {
      const Zeros<uint64_t> arrivals;
      EXPECT_EQ(wrong_in_ping_pong(scope, inbox.data(), arrivals.data(), count, emulated() ? 10 : 2000), 0U);
    }
  }
}

}  // namespace
}  // namespace heddle::test
