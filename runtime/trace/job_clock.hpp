// Turns this host's time into PE 0's, from round trips to it.
#pragma once

#include <optional>

#include "runtime/trace/event.hpp"

namespace heddle::runtime::trace {

class JobClock {
 public:
  /// PE 0 read `theirs` between this host's `asked` and `answered`.
  void note_round_trip(Nanoseconds asked, Nanoseconds theirs, Nanoseconds answered);

  /// What to add to this host's time. Exactly 0 while every trip fits a clock that both share.
  [[nodiscard]] Nanoseconds offset() const { return is_shared_ || !best_ ? 0 : best_->offset; }
  [[nodiscard]] bool is_shared() const { return is_shared_; }

 private:
  struct Trip {
    Nanoseconds offset;
    Nanoseconds error;
    Nanoseconds at;
  };

  std::optional<Trip> best_;
  bool is_shared_ = true;
};

}  // namespace heddle::runtime::trace
