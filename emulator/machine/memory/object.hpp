// What processes can share: allocations, multicast objects and logical endpoints.
// Each is a record in its creator's memory file, followed by its data or by its table of bindings.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "emulator/machine/memory/memory_file.hpp"

namespace heddle::emulator::machine {

enum class ObjectKind : uint8_t { memory, multicast, unicast_endpoint, multicast_endpoint };

struct Properties {
  ObjectKind kind;
  uint64_t bytes;
  unsigned handle_types;  ///< CUmemAllocationHandleType bits
  int device = -1;        ///< of memory
  int team_size = 0;      ///< of the other kinds; 1 for a unicast endpoint
  bool counted = false;
  bool for_adapters = false;  ///< of memory: capable of GPUDirect RDMA
};

struct Member {
  int device;
  uint64_t file_id;
};

struct Record {
  std::atomic<uint64_t> serial;  ///< 0 once the object is dead and its range may be used again
  int references;                ///< one per Object, in any process
  Properties properties;
  std::atomic<int> has_slot;
  std::atomic<int> joined;
  std::array<Member, kMaxDevices> members;
};

/// The 64 bytes of an exported handle.
struct Ticket {
  uint64_t magic;
  uint64_t file_id;
  uint64_t offset;
  uint64_t serial;
  std::array<uint64_t, 4> unused;
};

/// One reference of this process to a record. The last one anywhere frees the object.
class Object {
 public:
  static std::shared_ptr<Object> create(const Properties& properties);
  static std::shared_ptr<Object> import(const Ticket& ticket);

  Object(MemoryFile& home, uint64_t offset, bool imported);
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  ~Object();

  [[nodiscard]] Ticket ticket() const;
  [[nodiscard]] const Properties& properties() const { return record_.properties; }
  [[nodiscard]] bool imported() const { return imported_; }
  [[nodiscard]] const MemoryFile& home() const { return home_; }
  [[nodiscard]] uint64_t data_offset() const { return offset_ + kFileAlignment; }
  [[nodiscard]] char* data() const { return home_.base + data_offset(); }

  // The rest concerns multicast objects and endpoints.

  void add_device(int device);
  [[nodiscard]] bool complete() const { return record_.joined == properties().team_size; }
  /// Fetches the members' files while they are sure to be alive.
  void meet_members();
  /// The index of `device` among the members, or -1.
  [[nodiscard]] int member_of(int device) const;
  [[nodiscard]] int device_of(int member) const { return record_.members[member].device; }

  void bind(int device, uint64_t offset, const std::shared_ptr<Object>& memory, uint64_t memory_offset,
            uint64_t bytes);
  /// The range must be one whole bind made through this reference, or several if `several`.
  void unbind(int device, uint64_t offset, uint64_t bytes, bool several);
  [[nodiscard]] size_t bindings() const { return bindings_.size(); }

  /// Where `offset` of a member lies in this process, or null if it is unbound. Valid to the granule's end.
  [[nodiscard]] char* replica(int member, uint64_t offset) const {
    const Granule& granule = granule_of(member, offset);
    const uint64_t id = granule.file_id;
    if (id == 0) return nullptr;
    const MemoryFile* file = member_files_[member];
    if (file == nullptr || file->id != id) file = member_files_[member] = file_with_id(id);
    return file != nullptr ? file->base + granule.offset + offset % kGranularity : nullptr;
  }

  /// What holds this reference. Memory may not lose its last handle and mapping while it is bound.
  struct Uses {
    int handles = 0;
    int mappings = 0;
    int bindings = 0;
  };
  Uses& uses() { return uses_; }

 private:
  struct Granule {
    std::atomic<uint64_t> file_id;
    uint64_t offset;
  };
  struct Binding {
    uint64_t bytes;
    std::shared_ptr<Object> memory;
  };
  using Bindings = std::map<std::pair<int, uint64_t>, Binding>;  ///< by member and offset

  static uint64_t extent_bytes(const Properties& properties);
  [[nodiscard]] Granule& granule_of(int member, uint64_t offset) const {
    return reinterpret_cast<Granule*>(data())[offset / kGranularity * properties().team_size + member];
  }
  void take_slot();
  Bindings::iterator drop(Bindings::iterator binding);

  MemoryFile& home_;
  uint64_t offset_;
  Record& record_;
  bool imported_;
  Uses uses_;
  Bindings bindings_;
  mutable std::array<std::atomic<const MemoryFile*>, kMaxDevices> member_files_{};
};

}  // namespace heddle::emulator::machine
