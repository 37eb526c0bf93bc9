// What tests may ask of the emulated machine. Everything here concerns the calling process only.
#pragma once

#include <cstdint>

namespace heddle::emulator {

enum class Path : uint8_t {
  peer,      ///< loads, stores and atomics on another GPU's mapped memory
  multimem,  ///< `multimem.*`
  fabric,    ///< `fabric.*`
  bulk,      ///< `cp.async.bulk` and `cp.reduce.async.bulk`
  any,
};

enum class Access : uint8_t {
  weak,    ///< weak accesses and asynchronous transfers: payload
  strong,  ///< relaxed, acquire and release accesses, and atomics: flags, and data that carries its flag
  any,
};

inline constexpr int kAnyDevice = -1;
/// The far end of a multicast access. A store is counted once from the issuer to the switch and once from
/// the switch to each member; a load-reduce the other way round.
inline constexpr int kSwitch = -2;

/// Which bytes to add up. Data flows `from` -> `to`, so a load from a peer counts from that peer.
/// Accesses to a GPU's own memory through a unicast address cross no link and are not counted.
struct TrafficFilter {
  Path path = Path::any;
  Access access = Access::any;
  int from = kAnyDevice;  ///< a device ordinal, kAnyDevice or kSwitch
  int to = kAnyDevice;
};

/// Bytes moved by this process's finished kernels since the last reset. Sum over the PEs for a whole link.
uint64_t traffic(const TrafficFilter& filter);
void reset_traffic();

/// What a thread has waited for, one after the other: by itself, or by meeting a thread that has.
struct Series {
  uint32_t waits = 0;         ///< runs of polls, with a store to another GPU between each two
  uint32_t releases = 0;      ///< Heddle's fences that release, at any scope; not `__threadfence`
  uint32_t proxy_fences = 0;  ///< for a multicast alias, or releasing to or from the fabric proxy
  uint32_t polls = 0;         ///< runs of strong loads that `end_poll` has ended
};
/// The most of each in any block that has finished since the last call.
Series take_series();

/// The arrivals on mbarriers since the last call. Each step of a pipeline through shared memory has one.
uint64_t take_mbarrier_arrivals();

/// Driver objects that this process holds now.
struct Resources {
  uint64_t handles;       ///< of allocations and multicast objects
  uint64_t reservations;  ///< address ranges
  uint64_t mappings;
  uint64_t bindings;  ///< to multicast objects and logical endpoints
  uint64_t endpoint_ids;
  uint64_t plain_allocations;  ///< cudaMalloc, cuMemAlloc and pinned host memory
  uint64_t device_bytes;       ///< created here and not yet freed

  bool operator==(const Resources& other) const;
};
Resources resources();

/// Multicast slots in use, of HEDDLE_EMULATE_MULTICAST_SLOTS, over all processes that this one has met.
int multicast_slots_in_use();

/// Replaces the rules of HEDDLE_EMULATE_FAIL, in the same syntax, and restarts their counts.
void inject(const char* rules);
/// How many failures the current rules have caused.
uint64_t injected_failures();
/// Driver calls since the start or the last `inject`, as the rule `any` counts them.
uint64_t driver_calls();

}  // namespace heddle::emulator
