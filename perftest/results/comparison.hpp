// The same rows under several routes, side by side.
#pragma once

#include <vector>

#include "perftest/case.hpp"

namespace heddle::perftest {

struct RouteTimes {
  std::string route;      ///< as HEDDLE_ROUTE spells it
  std::string algorithm;  ///< empty unless one was forced
  std::vector<Result> results;
};

/// A line for each row and a column for each of `columns`, which all hold the same rows. If the first is
/// `auto`, each line ends with the route that it took and its time over the least of the others.
std::string comparison_table(const std::vector<RouteTimes>& columns);

}  // namespace heddle::perftest
