// Where the buffers of a list of cases lie in two arenas, one symmetric and one local.
#pragma once

#include <array>
#include <vector>

#include "tests/collectives/driver/case.hpp"
#include "tests/support/buffers.hpp"

namespace heddle::test {

struct Place {
  Memory memory = Memory::local;
  size_t offset = 0;
  size_t bytes = 0;
};

/// Every step has a destination of its own, since peers may write it before this PE has made the call.
/// Steps that overwrite their source share it with the others of their stream and blocks.
struct Places {
  Place dst, src, input, seen, table, status;
};

struct Layout {
  explicit Layout(const std::vector<Case>& cases);

  std::vector<Places> places;
  std::array<size_t, 2> bytes{};  ///< by Memory
};

bool is_in_place(const Case& c);
/// How many blocks of a launch take the step.
int blocks_of(const Case& c);

}  // namespace heddle::test
