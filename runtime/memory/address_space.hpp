// The addresses of this PE's span and its peers', and the memory mapped into them (see abi/state.hpp).
#pragma once

#include "runtime/cuda/gpu.hpp"
#include "runtime/memory/job_layout.hpp"

namespace heddle::runtime {

/// A stretch of every member's span, each backed by that member's own memory.
struct Chunk {
  uint64_t offset = 0;
  uint64_t bytes = 0;
  Handle memory;  ///< this PE's
  std::vector<Mapping> mappings;

  [[nodiscard]] uint64_t end() const { return offset + bytes; }
};

/// A *domain* is a set of PEs that can all import each other's memory.
class AddressSpace {
 public:
  /// Collective. Finds the handle type and the domains by really sharing the areas of the first teams.
  AddressSpace(Job& job, const HostCollective& world, const Gpu& gpu, const JobLayout& layout);

  [[nodiscard]] char* local() const { return as_pointer(address(job_.my_pe(), 0)); }
  /// A mapped PE's span lies this far from `local()` for each step between the two PEs' numbers.
  [[nodiscard]] uint64_t pe_distance() const { return pe_distance_; }
  [[nodiscard]] HandleType handle_type() const { return handle_type_; }
  [[nodiscard]] const Chunk& first_areas() const { return first_areas_; }

  /// This PE's domain, in PE order.
  [[nodiscard]] const std::vector<int>& domain() const { return domain_; }
  [[nodiscard]] bool in_one_domain(bootstrap::Members pes) const;
  [[nodiscard]] bool maps(int pe) const;
  /// The lowest PE that `pe` maps, which is the same for all that map each other.
  [[nodiscard]] int first_mapped_by(int pe) const;

  /// Collective. Each member supplies `bytes` of memory, and maps it and that of the members it can reach at
  /// `offset`. If any fails, all throw SharedError and nothing is left behind.
  [[nodiscard]] Chunk add(const HostCollective& collective, uint64_t offset, uint64_t bytes,
                          const std::function<Handle()>& supply) const;
  /// The same with new memory.
  [[nodiscard]] Chunk add(const HostCollective& collective, uint64_t offset, uint64_t bytes) const;

 private:
  /// Why this PE could not import a peer's memory: the first cause of each kind, or nothing.
  struct Refusals {
    std::string within_node;
    std::string across_nodes;
  };

  [[nodiscard]] CUdeviceptr address(int pe, uint64_t offset) const {
    return addresses_->start + static_cast<uint64_t>(pe - lowest_pe_) * pe_distance_ + offset;
  }
  void share_first_chunk(const HostCollective& world, HandleType type);
  [[nodiscard]] std::string map_first_chunk(const std::vector<Shareable>& offers, Refusals& refusals);

  Job& job_;
  const Gpu& gpu_;
  const JobLayout& layout_;
  HandleType handle_type_ = CU_MEM_HANDLE_TYPE_NONE;
  std::vector<int> domain_of_;  ///< for each PE, the lowest PE of its domain
  std::vector<int> domain_;
  int lowest_pe_ = 0;
  uint64_t pe_distance_ = 0;
  Reservation addresses_;
  Chunk first_areas_;
};

/// The least multiple of 4 GiB that, as a `pe_distance`, keeps the spans of `pes` apart. They are in order.
uint64_t least_pe_distance(const std::vector<int>& pes, uint64_t span_bytes);

/// `reaches[a][b]` is nonzero if PE a could use PE b's memory. Gives each PE's domain, by its lowest PE.
std::vector<int> form_domains(const std::vector<std::string>& reaches);

}  // namespace heddle::runtime
