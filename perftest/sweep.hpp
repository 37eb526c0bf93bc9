// Runs the rows under each route and algorithm that was asked for, and prints as it goes.
#pragma once

#include "perftest/options.hpp"

namespace heddle::perftest {

/// The exit status: 0 if every result was right. All PEs call it; PE 0 prints.
int run_sweep(const Options& options);

}  // namespace heddle::perftest
