// One collective of the host's C++ API, with its buffers and its expected result.
#pragma once

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <heddle/host.hpp>
#include <optional>

#include "tests/support/buffers.hpp"
#include "tests/support/elements.hpp"
#include "tests/support/teams.hpp"

namespace heddle::test {

using abi::Kind;

/// Equal on all PEs.
struct Recipe {
  Kind kind = Kind::reduce;
  size_t count = 64;
  Type type = Type::f32;
  Operator op = Operator::sum;  ///< of reductions
  TestTeam team = TestTeam::world();
  int root = 0;
  Memory dst_memory = Memory::symmetric;
  Memory src_memory = Memory::symmetric;
  size_t offset = 0;  ///< elements past a 256-byte boundary. A local buffer adds its rank if this is odd
  bool in_place = false;
  ptrdiff_t dst_stride = 1;  ///< this and the next: alltoalls
  ptrdiff_t src_stride = 1;
  int channel = 0;
  int max_blocks = host::OnStream::kChannels;
  bool rounds = false;  ///< the inputs of a sum of floats are such that its order and precision show
};

/// Made and destroyed by all PEs together.
class Trial {
 public:
  explicit Trial(Recipe recipe);

  /// Writes new inputs and poisons the destination. Blocks the host.
  void load();
  void enqueue(cudaStream_t stream) const;
  /// Once the stream is done.
  [[nodiscard]] testing::AssertionResult verify() const;

 private:
  [[nodiscard]] Bits input(int rank, size_t index) const;
  [[nodiscard]] Bits combined(size_t index) const;
  /// Nothing where the call leaves the destination alone.
  [[nodiscard]] std::optional<Bits> expected(size_t index) const;
  [[nodiscard]] char* dst() const;
  [[nodiscard]] char* src() const;

  Recipe r_;
  size_t size_;  ///< of an element
  size_t src_count_;
  size_t dst_count_;
  GuardedBytes src_;
  GuardedBytes dst_;
  uint64_t round_ = 0;
};

}  // namespace heddle::test
