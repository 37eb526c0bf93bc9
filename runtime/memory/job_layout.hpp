// What the PEs learn about each other's GPUs at init, and the layout that follows from it.
#pragma once

#include <vector>

#include "runtime/cuda/capabilities.hpp"
#include "runtime/job.hpp"

namespace heddle::runtime {

enum class GpuSharing : uint8_t { none, with_mps, limited };

/// The threads that a stream collective may take: half of what a PE's share of a GPU holds, so that a second
/// collective fits beside it. `multiprocessors` is what the PE's context reports, and `total_share` the sum
/// of the MPS thread percentages of the GPU's PEs (0 without MPS).
uint32_t half_of_resident_threads(int multiprocessors, double total_share);

/// Who else runs on a PE's GPU at the same time.
struct GpuLoad {
  int pes = 1;             ///< this one included; 1 if they take turns, as without MPS
  double total_share = 0;  ///< as above
};

/// The largest grid that is resident while each PE of the GPU launches one.
int resident_blocks(int per_multiprocessor, int multiprocessors, GpuLoad load);

/// Equal on all PEs, but for the fields that say otherwise.
class JobLayout {
 public:
  /// Collective.
  JobLayout(Job& job, const HostCollective& world, const Capabilities& gpu);

  uint64_t granularity = 0;
  uint32_t world_area_bytes = 0;
  uint32_t area_bytes = 0;   ///< that each other team handle stands for
  uint64_t heap_offset = 0;  ///< in a span
  uint64_t heap_limit = 0;
  uint64_t span_bytes = 0;
  uint64_t endpoint_bytes = 0;
  bool counted_endpoints = false;
  bool own_endpoint = true;
  GpuSharing sharing = GpuSharing::none;  ///< the worst of any GPU

  // This PE's own.
  int own_multiprocessors = 0;
  GpuLoad own_gpu_load;

  // Whether some PE has the feature, so that doing without it deserves a warning.
  bool any_fabric_handles = false;
  bool any_multicast = false;
  bool any_endpoints = false;
  bool any_multicast_endpoints = false;

  [[nodiscard]] uint64_t area_offset(int handle) const {
    return uint64_t{abi::kCellBytes} *
           abi::area_start(handle, world_area_bytes / abi::kCellBytes, area_bytes / abi::kCellBytes);
  }
  [[nodiscard]] bool is_on_gpu(int pe, const std::string& uuid) const;
  [[nodiscard]] bool share_a_gpu(bootstrap::Members pes) const;
  [[nodiscard]] uint32_t stream_threads(bootstrap::Members pes) const;
  /// MPS caps the pairs of multiprocessors that a PE is on, and a block may take a pair to itself. A PE that
  /// is at its cap can start no block once other PEs have filled those. Gives the least such cap, or
  /// UINT32_MAX.
  [[nodiscard]] uint32_t stream_places(bootstrap::Members pes) const;

 private:
  struct Facts;
  void lay_out(const Settings& settings, const std::vector<Facts>& all);
  void weigh_sharing(const Job& job, const std::vector<Facts>& all);

  std::vector<size_t> gpu_of_;  ///< for each PE, the hash of its GPU's UUID
  std::vector<uint32_t> stream_threads_;
  std::vector<uint32_t> stream_places_;
};

}  // namespace heddle::runtime
