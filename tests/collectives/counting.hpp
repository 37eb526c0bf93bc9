// What the tests that read the emulator's counts share.
#pragma once

#include <nvshmem_host.h>

#include <heddle_emulator/inspection.hpp>

#include "tests/collectives/driver/program.hpp"
#include "tests/collectives/driver/reference.hpp"

namespace heddle::test {

/// A call with new symmetric buffers. Making those takes barriers, which are not the call's.
struct CountedCall {
  explicit CountedCall(const Case& c)
      : c(c),
        src(Memory::symmetric, source_count(c) * size_of(c.type), c.src_offset * size_of(c.type)),
        dst(Memory::symmetric, destination_count(c) * size_of(c.type), c.dst_offset * size_of(c.type)) {}

  /// The emulator's counts are then those of this call.
  void make() const {
    emulator::reset_traffic();
    emulator::take_series();
    call_once(c, dst.data(), src.data());
  }

  Case c;
  GuardedBytes src;
  GuardedBytes dst;
};

/// Each PE's `own`, combined by a reduction of the host's, such as `nvshmem_int64_max_reduce`.
template <class T>
std::vector<T> over_all_pes(const std::vector<T>& own, int (*reduce)(nvshmem_team_t, T*, const T*, size_t)) {
  const Buffer<T> values(Memory::symmetric, own.size());
  const Buffer<T> result(Memory::symmetric, own.size());
  values.write(own);
  reduce(NVSHMEM_TEAM_WORLD, result.data(), values.data(), own.size());
  return result.read();
}

}  // namespace heddle::test
