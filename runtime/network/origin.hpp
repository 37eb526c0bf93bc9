// The proxy's work for this PE's kernels: it sends what they post, and retires what is complete.
#pragma once

#include <optional>

#include "runtime/network/ordered_messages.hpp"

namespace heddle::runtime::network {

class Origin {
 public:
  Origin(abi::Ring& ring, OrderedMessages& messages, int n_pes)
      : ring_(ring), messages_(messages), applied_(n_pes) {}

  /// These two say whether they did anything.
  bool send_posted();
  bool retire();
  /// Takes an answer or a receipt.
  void receive(const Message& reply, std::string_view data);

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
    uint32_t units;
    int pe;
    bool held;
  };

  abi::Ring& ring_;
  OrderedMessages& messages_;
  uint64_t next_ = 0;  ///< the position of the next request
  std::deque<Sent> sent_;
  std::vector<uint64_t> applied_;  ///< by PE: its latest receipt
};

}  // namespace heddle::runtime::network
