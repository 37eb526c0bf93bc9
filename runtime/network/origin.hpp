// The proxy's work for this PE's kernels: it sends what they post, and retires what is complete.
#pragma once

#include <algorithm>
#include <optional>

#include "runtime/network/direct_moves.hpp"

namespace heddle::runtime::network {

class Origin {
 public:
  Origin(abi::Ring& ring, OrderedMessages& messages, const DirectMoves& direct, int n_pes)
      : ring_(ring), messages_(messages), direct_(direct), applied_(n_pes) {}

  /// These two say whether they did anything.
  bool send_posted();
  bool retire();
  /// Where the free positions end, once for each step that this has advanced. The caller tells the kernels.
  std::optional<abi::Position> take_new_room();
  /// The first `count` requests to `pe` have taken effect.
  void note_applied(int pe, uint64_t count) { applied_[pe] = std::max(applied_[pe], count); }
  void take_answer(const Message& reply, std::string_view data);
  /// A request of the proxy's own, which has no data.
  void send(int pe, const Message& request);
  /// Until a relay asks for it. `queue` is the offset of the word that counts it.
  void keep_parcel(uint64_t queue, std::string_view parcel) { parcels_.emplace(queue, parcel); }

  struct Debt {
    int pe;
    uint64_t applied;  ///< rises with every sign of life
    bool operator==(const Debt&) const = default;
  };
  /// The PE that the oldest request waits for, unless it waits for a kernel.
  [[nodiscard]] std::optional<Debt> oldest_debt() const;

 private:
  struct Sent {
    uint64_t position;
    uint64_t sequence;  ///< 0 if nothing was sent
    int pe;
    bool held;
  };

  abi::Request& taken_in(uint64_t position) { return requests_[position % abi::kRingUnits]; }
  /// Takes the next request.
  Sent& take_in(const abi::Request& request);
  /// Gives the message's sequence.
  uint64_t send_request(uint64_t position);
  void open_relay(Sent& sent);
  bool send_relays();
  /// Of a request that its kernel has given up.
  void clear_stage(uint64_t position);
  [[nodiscard]] abi::Position retired() const {
    return static_cast<abi::Position>(sent_.empty() ? next_ : sent_.front().position);
  }
  void answer(uint64_t position, std::string_view data, uint64_t value);

  abi::Ring& ring_;
  OrderedMessages& messages_;
  const DirectMoves& direct_;
  uint64_t next_ = abi::kFirstPosition;            ///< of the next request
  abi::Position announced_ = abi::kFirstPosition;  ///< what was retired when kernels last learnt of room
  std::vector<abi::Request> requests_ = std::vector<abi::Request>(abi::kRingUnits);  ///< by their entries
  std::deque<Sent> sent_;
  std::vector<Sent*> relays_;                     ///< those that have yet to send, oldest first
  std::multimap<uint64_t, std::string> parcels_;  ///< by queue, and then oldest first
  std::vector<uint64_t> applied_;                 ///< by PE: its latest receipt
};

}  // namespace heddle::runtime::network
