// What the runtime's tests share. Every function here is collective over the world unless it says otherwise.
#pragma once

#include <gtest/gtest.h>
#include <nvshmem_host.h>

#include <functional>
#include <map>
#include <numeric>

#include "tests/runtime/read_state.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/job.hpp"

namespace heddle::test {

inline constexpr size_t kMiB = size_t{1} << 20;
using Variables = std::map<std::string, std::string>;

/// For tests that end the suite's job and start their own. The next test gets a plain one again.
class OwnJob : public testing::Test {
 protected:
  /// Finalizes, and sets `variables` in place of those of the last call.
  void stop(const Variables& variables = {});
  void restart(const Variables& variables = {});
  void TearDown() override;

  const int me = nvshmem_my_pe();
  const int n = nvshmem_n_pes();

 private:
  Variables set_;
};

/// Every PE's `value`.
std::vector<int64_t> from_all(int64_t value);
/// This PE's stderr during `action`. Not collective.
std::string stderr_of(const std::function<void()>& action);
/// How often `text` occurs in the `output` of all PEs together.
int64_t times_said(const std::string& output, const std::string& text);

/// Checks that every PE's puts to both ends of a block arrive at its right-hand neighbour.
void expect_symmetric(void* block, size_t bytes);
/// Checks ranks, and that a collective over the team hears from `members` in that order. Those that are not
/// members only check that they got no team.
void expect_team(nvshmem_team_t team, const std::vector<int>& members);
/// Checks a sum over the world that is large enough to go straight between the buffers, in `block`.
void expect_large_sum(void* block);
inline constexpr size_t kLargeSumBytes = 2 * kMiB;

// Not collective over the world.
std::vector<int> pes(int start, int stride, int size);
nvshmem_team_t split(nvshmem_team_t parent, int start, int stride, int size);
/// The team of `members`, in that order, through nvshmemx_team_init.
nvshmem_team_t join(uint64_t id, const std::vector<int>& members);

}  // namespace heddle::test
