// Puts the members' events of each collective side by side, which tells who waited for whom.
#pragma once

#include <bitset>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "runtime/trace/event.hpp"

namespace heddle::runtime::trace {

/// From a member's arrival until that of the last one.
struct Wait {
  int pe = -1;  ///< negative: not known, since a member's event is missing
  Nanoseconds length = 0;
};

class Timeline {
 public:
  /// How long an event is held for those of the other members.
  static constexpr Nanoseconds kPatience = 2'000'000'000;

  explicit Timeline(int pes) : held_(static_cast<size_t>(pes)) {}

  void add(int pe, Event event, Nanoseconds received);
  /// Hands on each PE's events in their order, as far as they are matched or were received before `given_up`.
  void release(Nanoseconds given_up, const std::function<void(int pe, const Event&, Wait)>& take);

  /// A line for each of the few PEs that the others waited for most, in the events released so far.
  [[nodiscard]] std::string blame() const;

 private:
  struct Meeting {
    std::bitset<abi::kMaxPes> present;
    int missing = 0;
    int last_pe = -1;
    Nanoseconds last_arrival = 0;
  };
  struct Held {
    Event event;
    Nanoseconds received;
    std::shared_ptr<Meeting> meeting;
  };

  std::shared_ptr<Meeting> join(int pe, const Event& event);
  void forget(uint64_t key, const std::shared_ptr<Meeting>& meeting);
  Wait settle(int pe, const Held& held);

  std::vector<std::deque<Held>> held_;
  std::unordered_map<uint64_t, std::vector<std::shared_ptr<Meeting>>> incomplete_;  ///< the oldest first
  std::map<int, std::map<std::string, Nanoseconds>> waits_;  ///< by awaited PE and call
};

/// Such as "nvshmem_malloc", or "reduce" for a call in a kernel.
std::string name_of(const Event& event);

}  // namespace heddle::runtime::trace
