// Measures and checks rows within one init.
#pragma once

#include <functional>
#include <map>

#include "perftest/cuda_objects.hpp"
#include "perftest/options.hpp"
#include "perftest/results/statistics.hpp"

namespace heddle::perftest {

/// What this machine does with no protocol, at one scope. Zero where peers are not mapped.
struct Limits {
  double round_trip = 0;  ///< microseconds for a flag to reach a peer and come back
  double launch = 0;      ///< microseconds for an empty kernel on a stream
  double copy = 0;        ///< GB/s of each PE to the next, all at once
};

/// All PEs make the same calls on it. Its symmetric memory goes with finalize.
class Bench {
 public:
  Bench(const Options& options, uint32_t staging_bytes);

  /// `calls` is at most `options.iterations` or a few thousand; 0: enough for a few milliseconds.
  Result measure(const Case& row, int calls);
  const Limits& limits(Scope scope);

 private:
  struct Run {
    Times times;
    uint64_t wrong;
    abi::Call last;
  };

  Result time_row(const Case& row, int calls = 0);
  Run run(const Case& row, int calls);
  Run run_fused(const Case& row, int calls);
  /// Takes the largest of each figure over the PEs.
  Run agree_on(Run run);
  Work lay_out(const Case& row, int calls);
  [[nodiscard]] Launch shape(Scope scope) const;
  std::vector<double> time_in_kernel(const Case& row, Work work);
  void enqueue(const Case& row, const Work& work, int index) const;
  std::vector<double> time_on_stream(Scope scope, int calls,
                                     const std::function<void(int index)>& enqueue_one);
  /// Replaces each value by its largest on any PE.
  void take_largest(std::vector<double>& values);

  const Options& options_;
  uint32_t staging_bytes_;
  int pe_;
  int pes_;
  Stream stream_ = make_stream();
  DeviceArray<unsigned long long> wrong_ = make_device_array<unsigned long long>(1);
  DeviceArray<uint64_t> stamps_;
  uint64_t* signal_;
  double* exchange_;
  char* buffers_ = nullptr;  ///< the destination, then the source
  size_t buffer_bytes_ = 0;
  uint32_t salt_ = 0;
  std::map<Scope, Limits> limits_;
};

}  // namespace heddle::perftest
