// The command line, and the rows that it asks for.
#pragma once

#include <vector>

#include "perftest/case.hpp"

namespace heddle::perftest {

inline constexpr int kUsualHidden = 4096;

/// The product of these lists, less the calls that do not exist.
struct Sweep {
  std::vector<Operation> operations;
  std::vector<Scope> scopes;
  std::vector<abi::Type> types;
  std::vector<abi::Operator> ops;
  std::vector<uint64_t> sizes;  ///< bytes
  int hidden = kUsualHidden;    ///< of the fused operations
};
std::vector<Case> cases_of(const Sweep& sweep);

/// `first`, then each `factor` times the one before, up to `last`.
std::vector<uint64_t> sizes_between(uint64_t first, uint64_t last, double factor);

enum class Mode : uint8_t { sweep, validate, tune };

struct Options {
  Mode mode = Mode::sweep;
  std::vector<Case> cases;
  std::vector<Case> compared;       ///< what a validation also times, to set the routes side by side
  std::vector<std::string> routes;  ///< empty: as the environment says
  bool every_route = false;         ///< those that the machine has
  std::vector<std::string> algorithms;
  unsigned threads = 0;  ///< of a block; 0: the default of this build
  unsigned blocks = 0;
  int iterations = 0;    ///< 0: enough for a few milliseconds
  uint32_t staging = 0;  ///< bytes; 0: only where the route needs some
  int root = 0;
  bool changing = false;
  std::optional<std::string> csv;  ///< empty: standard output
  std::optional<std::string> json;
  std::string help;  ///< if not empty, print it and do nothing else
};

/// Throws std::invalid_argument, with a message for the user.
Options parse_options(int argc, const char* const* argv);

}  // namespace heddle::perftest
