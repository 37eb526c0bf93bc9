// Targets named as the instructions name them: by a logical endpoint and an offset.
#pragma once

#include <heddle/instructions/config.cuh>

namespace heddle::fabric {

inline constexpr uint32_t kNoEndpoint = ~0U;

/// A place in a unicast endpoint: one of the job's, from `address_of`, or one that the program has made.
/// `offset` is in bytes. Nothing checks that memory is bound there.
template <class T>
struct UnicastAddress {
  uint32_t endpoint = kNoEndpoint;
  uint64_t offset = 0;

  HEDDLE_DEVICE explicit operator bool() const { return endpoint != kNoEndpoint; }
  HEDDLE_DEVICE UnicastAddress operator+(ptrdiff_t elements) const {
    return {endpoint, offset + static_cast<uint64_t>(elements) * sizeof(T)};
  }
};

/// The same in a multicast endpoint of which this PE's GPU is a member.
template <class T>
struct MulticastAddress {
  uint32_t endpoint = kNoEndpoint;
  uint64_t offset = 0;

  HEDDLE_DEVICE explicit operator bool() const { return endpoint != kNoEndpoint; }
  HEDDLE_DEVICE MulticastAddress operator+(ptrdiff_t elements) const {
    return {endpoint, offset + static_cast<uint64_t>(elements) * sizeof(T)};
  }
};

}  // namespace heddle::fabric
