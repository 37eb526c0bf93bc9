// Runs a list of collectives back to back and compares all the memory around them with a sequential
// reference.
#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <vector>

#include "tests/collectives/driver/case.hpp"
#include "tests/collectives/driver/layout.hpp"
#include "tests/support/launch.hpp"

namespace heddle::test {

/// Consecutive cases of one form and shape share a launch, so that nothing but the collectives orders them.
/// All PEs of the job make, load and verify a program, also those that are in none of its teams.
class Program {
 public:
  explicit Program(std::vector<Case> cases);

  /// Poisons all buffers and gives each step new inputs.
  void load();
  void enqueue(int stream);
  /// Waits for all streams.
  [[nodiscard]] testing::AssertionResult verify() const;
  [[nodiscard]] testing::AssertionResult run();

  [[nodiscard]] cudaStream_t stream(int index) const { return streams_.at(index).get(); }

 private:
  using Image = std::array<std::vector<unsigned char>, 2>;

  [[nodiscard]] char* address(const Place& place) const;
  [[nodiscard]] Step step_of(const Case& c, const Places& places) const;
  void call_from_host(size_t index);
  [[nodiscard]] std::string explain(Memory memory, size_t offset, const Image& actual) const;

  std::vector<Case> cases_;
  Layout layout_;
  std::array<GuardedBytes, 2> arenas_;
  Buffer<Step> device_steps_;
  std::vector<Step> steps_;
  std::deque<Stream> streams_;
  Image expected_;
};

inline testing::AssertionResult passes(std::vector<Case> cases) { return Program(std::move(cases)).run(); }

/// Makes one call on buffers of the caller's own, and waits for it.
void call_once(const Case& c, void* dst, void* src);

/// Whether a program has been made in this process yet.
bool any_program_made();

}  // namespace heddle::test
