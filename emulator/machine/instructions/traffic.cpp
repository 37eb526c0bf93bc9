#include "emulator/machine/instructions/traffic.hpp"

#include <map>
#include <mutex>
#include <tuple>
#include <utility>

namespace heddle::emulator {
namespace {

struct Totals {
  std::mutex mutex;
  std::map<std::tuple<Path, Access, int, int>, uint64_t> bytes;
};

Totals& totals() {
  static auto* const instance = new Totals;
  return *instance;
}

}  // namespace

void machine::TrafficCounts::publish(int issuer) {
  if (std::exchange(empty_, true)) return;
  const std::scoped_lock lock(totals().mutex);
  for (int device = 0; device < model().devices; ++device) {
    const std::array<std::pair<int, int>, kFlows> ends{
        {{issuer, device}, {device, issuer}, {kSwitch, device}, {device, kSwitch}}};
    for (size_t i = 0; i < kPaths * 2 * kFlows; ++i) {
      const size_t path = i / (2 * kFlows);
      const size_t access = i / kFlows % 2;
      const uint64_t bytes = std::exchange(counts_[device][path][access][i % kFlows], 0);
      const auto [from, to] = ends[i % kFlows];
      if (bytes > 0)
        totals().bytes[{static_cast<Path>(path), static_cast<Access>(access), from, to}] += bytes;
    }
  }
}

uint64_t traffic(const TrafficFilter& filter) {
  const std::scoped_lock lock(totals().mutex);
  uint64_t sum = 0;
  for (const auto& [key, bytes] : totals().bytes) {
    const auto [path, access, from, to] = key;
    const bool wanted = (filter.path == Path::any || filter.path == path) &&
                        (filter.access == Access::any || filter.access == access) &&
                        (filter.from == kAnyDevice || filter.from == from) &&
                        (filter.to == kAnyDevice || filter.to == to);
    if (wanted) sum += bytes;
  }
  return sum;
}

void reset_traffic() {
  const std::scoped_lock lock(totals().mutex);
  totals().bytes.clear();
}

}  // namespace heddle::emulator
