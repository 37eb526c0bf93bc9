// Collective destructors that an exception has reached.
//
// The exception may be on this PE alone, so waiting for the others would keep it from its handler. It may as
// well be on all, and the job go on. So the destructors are put off, and keep their order.
#pragma once

#include <chrono>
#include <functional>

namespace heddle::runtime::unwinding {

/// What a handler has for itself. Then the others, who may be waiting in the same destructors, get their
/// turn.
inline constexpr std::chrono::seconds kHeadStart{3};

/// Runs `destructor` in the next `catch_up`, which a thread makes after `kHeadStart` if nobody else has.
void put_off(std::function<void()> destructor, bool of_last_session);
/// Runs what has been put off. Every collective step begins with it.
void catch_up();
/// The same if the last session is among it, which the thread could else end under the caller.
void finish_leaving();

}  // namespace heddle::runtime::unwinding
