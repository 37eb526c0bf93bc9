// What the PEs of a test job do, whichever launcher started them.
#pragma once

#include <string>

#include "bootstrap/options.hpp"

namespace heddle::test {

/// Runs the named scenario as one PE. Returns the exit status; PE 0 prints "passed" if all went well.
int run_scenario(const std::string& name, bootstrap::Options options);

}  // namespace heddle::test
