// The proxy's work in the meetings of teams that span the network (routes/network_domains.cuh).
//
// The keepers of a rail meet by dissemination. Once its own members have arrived, a keeper tells the keeper 1
// domain further on, then the one 2 further on, then 4, and so on, each after it has heard the step before
// itself. After the last step it has heard from every domain, and writes the flag.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/network/ordered_messages.hpp"

namespace heddle::runtime::network {

struct MeetingPart {
  int arrivals = 0;  ///< the members that report to this PE, itself included; 0 unless it keeps a rail
  std::vector<int> partners;  ///< the PE that it tells in each step
};

/// Teams come and go in any thread, and the rest is the proxy's.
class Meetings {
 public:
  /// While it lives, the proxy takes part in the team's meetings, and writes to the team's area.
  using Membership = std::shared_ptr<void>;
  [[nodiscard]] Membership join(uint64_t stamp, MeetingPart part);

  /// An `arrive`, from a member or from another keeper.
  void hear(const Message& arrival) { heard_.push_back(arrival); }

  struct Actions {
    std::function<void(int pe, const Message& step)> send;
    std::function<void(uint64_t offset, uint64_t flag)> write;  ///< has finished when it returns
  };
  /// Acts on what was heard. Says whether there was anything.
  bool advance(const Actions& actions);

 private:
  struct Meeting {
    int arrivals = 0;
    uint32_t steps_heard = 0;  ///< a bit for each
    uint32_t steps_sent = 0;
  };
  struct Team {
    MeetingPart part;
    /// By the flag's offset and value, so that members in different calls never meet.
    std::map<std::pair<uint64_t, uint64_t>, Meeting> meetings;
  };

  static void advance(Team& team, Message arrival, const Actions& actions);

  std::vector<Message> heard_;
  std::mutex mutex_;
  std::map<uint64_t, Team> teams_;  ///< by stamp
};

}  // namespace heddle::runtime::network
