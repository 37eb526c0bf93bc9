// Starts the PEs of a test program: `program PES [ARGUMENT]`.
//
// With PES above 0 the program forks that many PEs, which join by a unique id. No launcher then ends the
// job on Heddle's behalf, and the program prints every PE's exit status. With 0 a launcher started it.
#pragma once

#include <functional>
#include <string>

namespace heddle::test {

struct Start {
  int pe;  ///< negative under a launcher
  std::string argument;
  /// Returns the status of init. The GPU is chosen by then.
  std::function<int()> join;
};

int run_pes(int argc, char** argv, int (*body)(const Start&));

}  // namespace heddle::test
