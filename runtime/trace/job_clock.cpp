#include "runtime/trace/job_clock.hpp"

namespace heddle::runtime::trace {

void JobClock::note_round_trip(Nanoseconds asked, Nanoseconds theirs, Nanoseconds answered) {
  // Two quartz clocks may part by a nanosecond in so many, which makes an old trip less exact.
  constexpr Nanoseconds kPerDrift = 20'000;
  is_shared_ = is_shared_ && asked <= theirs && theirs <= answered;
  const Nanoseconds error = (answered - asked) / 2;
  if (!best_ || error <= best_->error + (answered - best_->at) / kPerDrift)
    best_ = Trip{theirs - asked - error, error, answered};
}

}  // namespace heddle::runtime::trace
