#include "runtime/network/meetings.hpp"

#include <utility>

namespace heddle::runtime::network {

Meetings::Membership Meetings::join(uint64_t stamp, MeetingPart part) {
  const std::lock_guard lock(mutex_);
  teams_[stamp].part = std::move(part);
  return {this, [this, stamp](void* /*self*/) {
            const std::lock_guard leaving(mutex_);
            teams_.erase(stamp);
          }};
}

bool Meetings::advance(const Actions& actions) {
  if (heard_.empty()) return false;
  const std::lock_guard lock(mutex_);
  for (const Message& arrival : std::exchange(heard_, {})) {
    // A meeting that nobody waited for may outlive its team.
    if (const auto team = teams_.find(arrival.expected); team != teams_.end())
      advance(team->second, arrival, actions);
  }
  return true;
}

void Meetings::advance(Team& team, Message arrival, const Actions& actions) {
  const std::pair key{arrival.offset, arrival.value};
  Meeting& meeting = team.meetings[key];
  if (arrival.step == 0) ++meeting.arrivals;
  // Step 0 is done when all this keeper's members have arrived.
  if (arrival.step != 0 || meeting.arrivals == team.part.arrivals) meeting.steps_heard |= 1U << arrival.step;

  while ((meeting.steps_heard >> meeting.steps_sent & 1U) != 0) {
    if (meeting.steps_sent == team.part.partners.size()) {
      team.meetings.erase(key);
      return actions.write(arrival.offset, arrival.value);
    }
    const int partner = team.part.partners[meeting.steps_sent];
    arrival.step = static_cast<uint16_t>(++meeting.steps_sent);
    actions.send(partner, arrival);
  }
}

}  // namespace heddle::runtime::network
