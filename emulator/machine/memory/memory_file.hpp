// All device memory that a process creates lies in one sparse memfd, which every process that imports
// from it maps whole. So there is one descriptor per peer, however many allocations there are, and
// multicast objects and endpoints can reach memory that this process never imported.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "emulator/machine/model.hpp"

namespace heddle::emulator::machine {

/// Offsets in a file are multiples of this, which no host page exceeds.
inline constexpr uint64_t kFileAlignment = uint64_t{64} << 10;

/// The start of every file.
struct FileHeader {
  pthread_mutex_t mutex;  ///< guards the records in the file
  std::atomic<int> multicast_slots;
  std::array<std::atomic<uint64_t>, kMaxDevices> used_bytes;
};

/// Never closed, so pointers to and into it stay valid.
struct MemoryFile {
  uint64_t id;
  int descriptor;
  char* base;
  uint64_t bytes;

  [[nodiscard]] FileHeader& header() const { return *reinterpret_cast<FileHeader*>(base); }
  /// A lock shared by all processes, which survives the death of its holder.
  void lock() const;
  void unlock() const;
};

MemoryFile& own_file();
/// Fetches the file from its process on first use. Null if that process is gone or out of reach.
MemoryFile* file_with_id(uint64_t id);
/// Lets other processes of this user fetch `own_file()`.
void offer_own_file();

/// Takes one of the switch's multicast slots and charges it to `home`. False if none is free.
bool take_multicast_slot(const MemoryFile& home);

/// Zeroes a range of a shared mapping and gives its whole pages back to the system.
void zero(char* address, uint64_t bytes);
uint64_t unique_number();

}  // namespace heddle::emulator::machine
