// What a run's samples come to.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

namespace heddle::perftest {

struct Times {
  double mean = 0;
  double median = 0;
  double p99 = 0;
};

/// Percentiles are by nearest rank, so each is a time that was measured.
inline Times summarise(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  const size_t size = samples.size();
  const auto percentile = [&](size_t percent) { return samples[(size * percent + 99) / 100 - 1]; };
  return {std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(size), percentile(50),
          percentile(99)};
}

}  // namespace heddle::perftest
