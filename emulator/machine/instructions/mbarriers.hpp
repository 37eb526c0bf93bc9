// The mbarriers of one block: their phases, their transaction counts, and the rules for both.
#pragma once

#include <cstdint>
#include <heddle_emulator/async_hooks.hpp>
#include <map>

namespace heddle::emulator::machine {

class Mbarrier {
 public:
  Mbarrier(uint32_t arrivals, BarrierLayout layout) : layout_(layout), arrivals_(arrivals) {}

  void expect(uint32_t transactions);
  void arrive(uint32_t transactions);
  PhaseResult try_wait(uint32_t parity);

  /// An operation that will complete `transactions` was issued. A fabric one still has to be submitted.
  void attach(const char* instruction, uint32_t transactions, bool fabric);
  void submitted() { --phase_.unsubmitted; }
  void complete(uint32_t transactions, uint8_t error);

  /// Whether some operation has not been waited for.
  [[nodiscard]] bool busy() const { return phase_.issued > 0 || (!last_seen_ && last_had_operations_); }

 private:
  struct Phase {
    uint32_t arrived = 0;
    uint64_t expected = 0;
    uint64_t issued = 0;
    uint64_t completed = 0;
    int unsubmitted = 0;
    bool fabric = false;
    uint8_t error = 0;
    uint64_t starved_since = 0;
  };

  void check_counts(const char* instruction) const;
  void check_starved();
  void finish_if_done();

  BarrierLayout layout_;
  uint32_t arrivals_;
  uint32_t parity_ = 0;
  Phase phase_;
  uint8_t last_error_ = 0;
  bool last_seen_ = true;
  bool last_had_operations_ = false;
};

class Mbarriers {
 public:
  void init(uint64_t* address, uint32_t arrivals, BarrierLayout layout);
  void invalidate(uint64_t* address);
  Mbarrier& at(const char* instruction, const uint64_t* address);
  [[nodiscard]] bool busy() const;
  void clear() { barriers_.clear(); }

 private:
  std::map<const uint64_t*, Mbarrier> barriers_;
};

}  // namespace heddle::emulator::machine
