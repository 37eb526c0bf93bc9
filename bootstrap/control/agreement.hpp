// Collective calls among any subset of the PEs.
//
// Each member sends its part to the first member, which answers all. Calls block, so any two PEs must enter
// the calls that they share in the same order. Each counts those, and when two find themselves at the same
// count in different calls, they have disagreed.
#pragma once

#include <condition_variable>

#include "bootstrap/control/control_plane.hpp"
#include "bootstrap/control/mesh.hpp"

namespace heddle::bootstrap {

class Agreements {
 public:
  /// `disagreed` gets the message with which the job is to end. The call in question never returns.
  Agreements(Mesh& mesh, std::function<void(std::string)> disagreed);

  std::vector<std::string> allgather(Members members, std::string_view call, std::string_view mine);
  std::vector<Descriptor> share_descriptor(Members members, std::string_view call, int fd);

  /// For the monitor thread: takes frames from kContribution to kDescriptor.
  void receive(Delivery delivery);
  /// For the monitor thread: tells late members what they are late for, in case they wait elsewhere.
  void remind();

  [[nodiscard]] std::optional<Waiting> waiting() const;
  [[nodiscard]] std::string last_call() const;

 private:
  /// A PE's word that it is in a call.
  struct Claim {
    uint32_t shared_calls;
    uint64_t members_hash;
    std::string members_text;
    std::string call;
    std::string part;
  };

  void enter(Members members, std::string_view call);
  [[nodiscard]] std::string claim_for(int pe, std::string_view part) const;
  bool meet(int pe, Claim& claim, bool contributes);
  void publish();
  void relay();
  void await(std::unique_lock<std::mutex>& lock);
  void arrived(int index);

  Mesh& mesh_;
  std::function<void(std::string)> disagreed_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;

  std::vector<uint32_t> shared_calls_;            ///< by PE
  std::map<int, Claim> early_;                    ///< contributions to calls that this PE has yet to enter
  std::map<int, std::deque<Descriptor>> passed_;  ///< descriptors that nobody has taken yet

  // The call in progress, or else the last one.
  enum class Phase { idle, parts, descriptors } phase_ = Phase::idle;
  std::string call_;
  std::vector<int> members_;
  std::vector<int> index_of_;  ///< by PE; negative outside `members_`
  uint64_t members_hash_ = 0;
  std::string members_text_;
  std::set<int> awaited_;  ///< indices
  std::vector<std::string> parts_;
  std::string result_;
  Clock::time_point entered_;
  Clock::time_point reminded_;
};

}  // namespace heddle::bootstrap
