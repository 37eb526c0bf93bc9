// Cases whose values a careless copy or sum would change.
#pragma once

#include <vector>

#include "tests/collectives/driver/case.hpp"

namespace heddle::test {

/// Each takes the form and the kernel from `base`.
std::vector<Case> copies_of_special_values(const Case& base);
/// Subnormals, negative zeros, and values whose sum depends on its order.
std::vector<Case> delicate_sums(const Case& base);

/// Whether the world's floating-point sums are promised in rank order: off the switch, or deterministic.
bool sums_in_rank_order();

}  // namespace heddle::test
