// Lets launch.cu and one_sided_kernels.cu register the loading of their kernels from a static constructor.
// Other files export a function that host/api/initialize.cpp calls, as closing_kernel.cu does.
#pragma once

#include <utility>

#include "runtime/lifecycle.hpp"

namespace heddle::runtime {

struct SessionHook {
  explicit SessionHook(void (*load)(Session&)) noexcept : load(load), next(std::exchange(first, this)) {}

  static void run_all(Session& session) {
    for (const SessionHook* hook = first; hook != nullptr; hook = hook->next) hook->load(session);
  }

  static inline const SessionHook* first = nullptr;
  void (*load)(Session&);
  const SessionHook* next;
};

/// launch.cu's name for `ensure_session`.
inline Session& session() { return ensure_session(); }

}  // namespace heddle::runtime
