// What the API suites share: the neighbours on a ring of PEs, and symmetric buffers that start as zeros.
#pragma once

#include <gtest/gtest.h>
#include <nvshmem_host.h>

#include "tests/api/calls.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/data.hpp"
#include "tests/support/launch.hpp"

namespace heddle::test {

struct Ring : testing::Test {
  const int me = nvshmem_my_pe();
  const int pes = nvshmem_n_pes();
  const int next = (me + 1) % pes;
  const int previous = (me + pes - 1) % pes;
};

/// Zero on every PE once it exists.
template <class T>
struct Zeros : Buffer<T> {
  explicit Zeros(size_t count = 1) : Buffer<T>(Memory::symmetric, count) {
    this->write(std::vector<T>(count));
    nvshmem_barrier_all();
  }
};

}  // namespace heddle::test
