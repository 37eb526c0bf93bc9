// How PEs that share only an id find each other, for nvshmemx_team_init.
//
// Each tells the PE that the id picks. That PE need not take part: its monitor thread collects the
// arrivals and answers them all.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "bootstrap/control/control_plane.hpp"

namespace heddle::runtime {

class MemberFinder {
 public:
  /// Zero limits mean never.
  MemberFinder(bootstrap::ControlPlane& control, std::chrono::milliseconds stall_report,
               std::chrono::milliseconds timeout);
  ~MemberFinder();
  MemberFinder(const MemberFinder&) = delete;
  MemberFinder& operator=(const MemberFinder&) = delete;

  /// Unlike any other id made in this job.
  uint64_t new_id();
  /// Waits for `size` PEs with this id, and gives them in order of their indices.
  std::vector<int> meet(uint64_t id, int size, int index);

 private:
  struct Arrival {
    uint64_t id;
    int size;
    int index;
  };

  void on_arrival(int pe, std::string_view payload);
  void on_answer(std::string_view payload);

  bootstrap::ControlPlane& control_;
  std::chrono::milliseconds stall_report_;
  std::chrono::milliseconds timeout_;
  uint64_t ids_made_ = 0;
  std::map<uint64_t, std::vector<int>> meetings_;  ///< the monitor thread's; -1 where a PE is missing

  std::mutex mutex_;
  std::condition_variable answered_;
  std::vector<int> answer_;
};

}  // namespace heddle::runtime
