// Teams whose membership the test works out for itself, so that references never ask the library.
#pragma once

#include <memory>
#include <vector>

namespace heddle::test {

/// Known on every PE, member or not. The last copy destroys the team.
class TestTeam {
 public:
  static TestTeam world();
  /// Collective over this team; other PEs only learn who the members are.
  [[nodiscard]] TestTeam split(int start, int stride, int size) const;
  /// The same members under a new handle.
  [[nodiscard]] TestTeam duplicate() const { return split(0, 1, size()); }
  /// The given world PEs in the given order, through nvshmemx_team_init. Collective over the job.
  static TestTeam of(const std::vector<int>& pes);

  [[nodiscard]] int handle() const { return *handle_; }
  [[nodiscard]] int size() const { return static_cast<int>(pes_.size()); }
  /// Negative on a PE that is no member.
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] const std::vector<int>& pes() const { return pes_; }

 private:
  TestTeam(int handle, std::vector<int> pes);

  std::shared_ptr<const int> handle_;
  std::vector<int> pes_;
  int rank_ = -1;
};

}  // namespace heddle::test
