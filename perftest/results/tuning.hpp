// Crossovers from measured rows.
#pragma once

#include <vector>

#include "perftest/case.hpp"

namespace heddle::perftest {

/// `export` lines for the limits under which the rows' geometric mean time is least. `results` holds rows
/// in a kernel and in a graph under each algorithm and, where the machine has endpoints, stream rows on and
/// off them.
std::string tuned_settings(const std::vector<Result>& results, int pes);

}  // namespace heddle::perftest
