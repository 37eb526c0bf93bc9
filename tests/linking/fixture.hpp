#pragma once

#include <gtest/gtest.h>
#include <nvshmem_host.h>

#include "tests/linking/part.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/job.hpp"

namespace heddle::test {

struct Linking : testing::Test {
  /// Checks what a part has found, and makes ready for the next.
  void expect_the_job() const {
    const int me = nvshmem_my_pe();
    const Findings found = findings.read()[0];
    EXPECT_EQ(found.my_pe, me);
    EXPECT_EQ(found.from_previous, (me + nvshmem_n_pes() - 1) % nvshmem_n_pes());
    findings.poison();
    nvshmem_barrier_all();
  }

  Buffer<Findings> findings{Memory::symmetric, 1};
};

}  // namespace heddle::test
