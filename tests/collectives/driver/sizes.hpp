// Message sizes chosen from the job's limits, so that a test reaches each algorithm however those are set.
#pragma once

#include <span>
#include <vector>

#include "tests/collectives/driver/case.hpp"

namespace heddle::test {

/// Where the limits allow: one shot; two shots, or the most that one shot takes; direct.
enum class Size : uint8_t { small, medium, large };
inline constexpr Size kSizes[] = {Size::small, Size::medium, Size::large};

/// The most bytes for which `c` may take one shot, and two shots, by the job's settings.
size_t one_shot_limit(const Case& c);
size_t two_shot_limit(const Case& c);

/// `c` with a count of that size.
Case sized(Case c, Size size);
/// `c` once for each of the six collectives (and sync) and each size that it has.
std::vector<Case> every_call(const Case& c);
/// Enough elements that a grid-wide or stream call spreads `c` over this many blocks.
size_t count_for_blocks(const Case& c, int blocks);

/// A case for each name in each size, or else in one of the sizes.
std::vector<Case> cases_for(std::span<const Named> names, bool every_size);

inline void append(std::vector<Case>& cases, const std::vector<Case>& more) {
  cases.insert(cases.end(), more.begin(), more.end());
}

}  // namespace heddle::test
