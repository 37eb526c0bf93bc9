// What one GPU offers, found by really trying, and why it does not offer the rest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace heddle::runtime {

struct Capabilities {
  std::string name;
  std::string uuid;
  std::string bus_id;
  int architecture = 0;  ///< 90 for sm_90
  int multiprocessors = 0;
  uint64_t memory = 0;
  uint64_t granularity = 0;  ///< serves mapping, multicast binding and endpoint binding alike
  bool mps = false;
  bool gpudirect = false;  ///< adapters may access the heap, and the host can make their writes visible

  // Each is empty if the feature works, and else says why not.
  std::string no_descriptors;
  std::string no_fabric_handles;
  std::string no_multicast;
  std::string no_bulk;
  std::string no_endpoints;
  std::string no_multicast_endpoints;
  uint64_t endpoint_limit = 0;          ///< the largest endpoint
  uint64_t counted_endpoint_limit = 0;  ///< likewise with counted writes; 0 without them
  bool own_endpoint = false;
};

/// Throws if there is no driver or no GPU.
int visible_gpus();
/// The PCI bus id of a visible GPU. Makes no context.
std::string bus_id_of(int ordinal);
std::string uuid_of(int ordinal);
/// Whether atomics of one GPU on the memory of another are atomic against that one's own.
bool has_native_atomics(int device, int peer);
/// Makes no context. Throws if the GPU cannot hold a symmetric heap at all.
Capabilities probe_gpu(int ordinal);

}  // namespace heddle::runtime
