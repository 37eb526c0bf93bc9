// This process's reserved ranges and what is mapped in them. Lookups take no lock.
#pragma once

#include <array>
#include <atomic>
#include <bitset>
#include <cstdint>
#include <memory>

#include "emulator/machine/memory/object.hpp"

namespace heddle::emulator::machine {

struct Mapping {
  char* start;
  uint64_t bytes;
  std::shared_ptr<Object> object;
  bool multicast;
  bool foreign;  ///< another process created the memory
  int device;    ///< negative for a multicast object
  /// The memory's place in the mapping of its whole file: one address for all its aliases.
  char* canonical;
  std::bitset<kMaxDevices> readers;
  std::bitset<kMaxDevices> writers;

  [[nodiscard]] uint64_t offset_of(const void* address) const {
    return static_cast<uint64_t>(static_cast<const char*>(address) - start);
  }
};

inline constexpr size_t kTableEntries = size_t{1} << 14;  ///< two levels of these span 49 address bits
using GranuleTable = std::array<std::atomic<Mapping*>, kTableEntries>;
[[gnu::visibility("hidden")]] extern std::array<std::atomic<GranuleTable*>, kTableEntries> granule_tables;

/// Null for ordinary memory and for reserved addresses.
inline Mapping* mapping_at(const void* address) {
  const uintptr_t granule = reinterpret_cast<uintptr_t>(address) / kGranularity;
  const GranuleTable* table = granule_tables[granule / kTableEntries % kTableEntries];
  return table != nullptr ? (*table)[granule % kTableEntries].load() : nullptr;
}

// These throw Failure, and their callers hold `driver_mutex()`.

char* reserve(uint64_t bytes, uint64_t alignment);
void free_reservation(char* start, uint64_t bytes);
void map(char* start, uint64_t bytes, const std::shared_ptr<Object>& object);
void unmap(char* start, uint64_t bytes);
void set_access(char* start, uint64_t bytes, int device, bool read, bool write);
size_t count_reservations();
size_t count_mappings();

}  // namespace heddle::emulator::machine
