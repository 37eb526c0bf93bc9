// What a report says of the machine, before any check.
#pragma once

#include <string>

namespace heddle::perftest {

/// The version, the driver and the settings that are not at their defaults, as this PE has them.
std::string describe_software();

/// Collective, within an init. Each PE's GPU, the PEs with which it shares hardware, and what its GPU
/// refuses. Only PE 0 gets the text.
std::string describe_topology(int gpu);

}  // namespace heddle::perftest
