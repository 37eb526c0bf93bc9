// Which of the program's memory the stream kernels can load and store.
#pragma once

#include "runtime/session.hpp"

namespace heddle::host {

/// False for pageable host memory.
bool kernels_reach(const runtime::Session& session, const void* address);
/// Throws unless they do, or the address is null. `argument` names it.
void check_reachable(const runtime::Session& session, const char* argument, const void* address);

}  // namespace heddle::host
