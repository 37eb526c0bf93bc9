// The buffers of a test of the fabric API.
#pragma once

#include <gtest/gtest.h>
#include <nvshmem_host.h>

#include "tests/fabric/session_kernels.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/launch.hpp"

namespace heddle::test {

class Session : public testing::Test {
 protected:
  /// Two whole warps and a short one.
  static constexpr uint32_t kThreads = 70;

  [[nodiscard]] Transfer transfer(uint32_t bytes, int pe = kEveryMember) const {
    return {symmetric.data(), local.data(), bytes, pe};
  }

  /// Runs `kernel` between barriers, on the PEs that pass `here`.
  static void step(SessionKernel kernel, const Transfer& t, bool here = true, uint32_t threads = kThreads) {
    nvshmem_barrier_all();
    if (here) run({.threads = threads}, kernel, t);
    nvshmem_barrier_all();
  }

  /// Holds if `buffer` starts with `wanted`, and is poison from there on.
  static testing::AssertionResult holds(const Buffer<unsigned char>& buffer, Bytes wanted) {
    wanted.resize(buffer.size(), kPoison);
    const Bytes seen = buffer.read();
    for (size_t i = 0; i < seen.size(); ++i) {
      if (seen[i] == wanted[i]) continue;
      return testing::AssertionFailure()
             << "byte " << i << " is " << int{seen[i]} << ", not " << int{wanted[i]};
    }
    return buffer.guards_intact() ? testing::AssertionSuccess()
                                  : testing::AssertionFailure() << "a guard changed";
  }

  void load(const Bytes& into_symmetric, const Bytes& into_local) const {
    symmetric.poison();
    local.poison();
    symmetric.write(into_symmetric);
    local.write(into_local);
  }

  static Bytes pattern(int pe, size_t bytes) { return operands<unsigned char>(pe, bytes); }

  const int me = nvshmem_my_pe();
  const int pes = nvshmem_n_pes();
  const int next = (me + 1) % pes;
  const int previous = (me + pes - 1) % pes;
  const Buffer<unsigned char> symmetric{Memory::symmetric, kTileBytes};
  const Buffer<unsigned char> local{Memory::local, kTileBytes};
};

}  // namespace heddle::test
