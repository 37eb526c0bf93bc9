#include "emulator/machine/memory/object.hpp"

#include <cstring>
#include <mutex>

#include "emulator/machine/driver/call.hpp"

namespace heddle::emulator::machine {
namespace {

constexpr uint64_t kTicketMagic = 0x74656b6369746468;
static_assert(sizeof(Ticket) == sizeof(CUmemFabricHandle));
static_assert(sizeof(Record) <= kFileAlignment && sizeof(FileHeader) <= kFileAlignment);

Record& record_at(const MemoryFile& file, uint64_t offset) {
  return *reinterpret_cast<Record*>(file.base + offset);
}

/// The first gap of `bytes` in this process's file. Objects may have died in other processes, so look at
/// each.
uint64_t find_extent(uint64_t bytes) {
  static auto& extents = *new std::map<uint64_t, uint64_t>;
  const MemoryFile& file = own_file();
  std::erase_if(extents, [&](const auto& extent) {
    if (record_at(file, extent.first).serial != 0) return false;
    zero(file.base + extent.first, kFileAlignment);
    return true;
  });
  uint64_t start = kFileAlignment;
  for (const auto& [offset, length] : extents) {
    if (offset - start >= bytes) break;
    start = offset + length;
  }
  fail_unless(bytes <= file.bytes - start, CUDA_ERROR_OUT_OF_MEMORY);
  extents[start] = bytes;
  return start;
}

/// Fresh device memory is not zero. Soiling all of it would commit all of it, so soil both ends and the
/// start of the first granules: enough to catch code that counts on zeros.
void soil(char* data, uint64_t bytes) {
  constexpr uint64_t kEndBytes = 32 << 10;
  constexpr uint64_t kSoiledGranules = 32;
  constexpr int kDirt = 0xd7;
  std::memset(data, kDirt, kEndBytes);
  std::memset(data + bytes - kEndBytes, kDirt, kEndBytes);
  for (uint64_t at = 0; at < std::min(bytes, kSoiledGranules * kGranularity); at += kGranularity) {
    std::memset(data + at, kDirt, 4096);
  }
}

}  // namespace

uint64_t Object::extent_bytes(const Properties& properties) {
  const uint64_t table = properties.bytes / kGranularity * properties.team_size * sizeof(Granule);
  const uint64_t body = properties.kind == ObjectKind::memory ? properties.bytes : table;
  return kFileAlignment + (body + kFileAlignment - 1) / kFileAlignment * kFileAlignment;
}

std::shared_ptr<Object> Object::create(const Properties& properties) {
  MemoryFile& file = own_file();
  const bool memory = properties.kind == ObjectKind::memory;
  if (memory) {
    const uint64_t left = model().memory_bytes - file.header().used_bytes[properties.device];
    fail_unless(properties.bytes <= left, CUDA_ERROR_OUT_OF_MEMORY);
  }
  const uint64_t offset = find_extent(extent_bytes(properties));
  Record& record = record_at(file, offset);
  record.properties = properties;
  record.references = 1;
  record.serial = unique_number();
  auto object = std::make_shared<Object>(file, offset, false);
  if (memory) {
    file.header().used_bytes[properties.device] += properties.bytes;
    soil(object->data(), properties.bytes);
  }
  return object;
}

std::shared_ptr<Object> Object::import(const Ticket& ticket) {
  require(ticket.magic == kTicketMagic, "this is not an exported handle");
  MemoryFile* file = file_with_id(ticket.file_id);
  fail_unless(file != nullptr, CUDA_ERROR_OPERATING_SYSTEM);
  require(ticket.offset % kFileAlignment == 0 && ticket.offset < file->bytes, "the handle is damaged");
  const std::scoped_lock lock(*file);
  Record& record = record_at(*file, ticket.offset);
  require(ticket.serial != 0 && record.serial == ticket.serial && record.references > 0,
          "the exported object no longer exists. Keep a handle until every importer has its own");
  ++record.references;
  return std::make_shared<Object>(*file, ticket.offset, true);
}

Object::Object(MemoryFile& home, uint64_t offset, bool imported)
    : home_(home), offset_(offset), record_(record_at(home, offset)), imported_(imported) {}

Object::~Object() {
  for (auto binding = bindings_.begin(); binding != bindings_.end();) binding = drop(binding);
  {
    const std::scoped_lock lock(home_);
    if (--record_.references > 0) return;
  }
  zero(data(), extent_bytes(properties()) - kFileAlignment);
  if (properties().kind == ObjectKind::memory)
    home_.header().used_bytes[properties().device] -= properties().bytes;
  home_.header().multicast_slots -= record_.has_slot;
  record_.serial = 0;
}

Ticket Object::ticket() const {
  offer_own_file();
  return {kTicketMagic, home_.id, offset_, record_.serial, {}};
}

void Object::add_device(int device) {
  if (properties().handle_types != 0) offer_own_file();
  const uint64_t file_id = own_file().id;
  const std::scoped_lock lock(home_);
  require(member_of(device) < 0, "device ", device,
          " is a member already. Two PEs on one GPU cannot both join");
  require(!complete(), "all ", properties().team_size, " members have joined already");
  record_.members[record_.joined] = {device, file_id};
  ++record_.joined;
}

void Object::meet_members() {
  for (int member = 0; member < record_.joined; ++member) {
    if (member_files_[member] == nullptr)
      member_files_[member] = file_with_id(record_.members[member].file_id);
  }
}

int Object::member_of(int device) const {
  for (int member = 0; member < record_.joined; ++member) {
    if (device_of(member) == device) return member;
  }
  return -1;
}

void Object::take_slot() {
  // The first member to bind takes the slot, and holds the others off with a negative mark meanwhile.
  for (int state = 0; !record_.has_slot.compare_exchange_strong(state, -1); state = 0) {
    if (state > 0) return;
    sched_yield();
  }
  const bool taken = take_multicast_slot(home_);
  record_.has_slot = taken ? 1 : 0;
  fail_unless(taken, CUDA_ERROR_OUT_OF_MEMORY);
}

void Object::bind(int device, uint64_t offset, const std::shared_ptr<Object>& memory, uint64_t memory_offset,
                  uint64_t bytes) {
  const Properties& backing = memory->properties();
  const int member = member_of(device);
  require(backing.kind == ObjectKind::memory, "only memory from cuMemCreate can be bound");
  require(member >= 0, "device ", device, " is not a member");
  require(backing.device == device, "the memory is on device ", backing.device, ", not on device ", device);
  require(bytes > 0 && (offset | memory_offset | bytes) % kGranularity == 0,
          "the size and both offsets must be multiples of ", kGranularity);
  require(bytes <= properties().bytes && offset <= properties().bytes - bytes, bytes, " bytes at offset ",
          offset, " run past the object's ", properties().bytes);
  require(bytes <= backing.bytes && memory_offset <= backing.bytes - bytes, bytes, " bytes at offset ",
          memory_offset, " run past the allocation's ", backing.bytes);
  const bool multicast = properties().kind == ObjectKind::multicast;
  const unsigned accepted = multicast ? ~0U : properties().handle_types;
  require(properties().handle_types == 0 || (backing.handle_types & accepted) != 0,
          "a shareable object takes only memory that is shareable too");
  for (uint64_t at = 0; at < bytes; at += kGranularity) {
    require(granule_of(member, offset + at).file_id == 0, "offset ", offset + at, " is bound already");
  }
  if (multicast) take_slot();
  for (uint64_t at = 0; at < bytes; at += kGranularity) {
    Granule& granule = granule_of(member, offset + at);
    granule.offset = memory->data_offset() + memory_offset + at;
    granule.file_id = memory->home().id;
  }
  ++memory->uses().bindings;
  bindings_[{member, offset}] = {bytes, memory};
}

void Object::unbind(int device, uint64_t offset, uint64_t bytes, bool several) {
  const int member = member_of(device);
  const auto first = bindings_.find({member, offset});
  require(first != bindings_.end(), "no bind of device ", device, " starts at offset ", offset);
  auto last = first;
  uint64_t end = offset;
  do {
    end = last->first.second + last->second.bytes;
    ++last;
  } while (several && end - offset < bytes && last != bindings_.end() && last->first.first == member);
  require(end - offset == bytes, bytes, " bytes at offset ", offset,
          several ? " do not cover whole binds" : " do not repeat a bind exactly");
  for (auto binding = first; binding != last;) binding = drop(binding);
}

Object::Bindings::iterator Object::drop(Bindings::iterator binding) {
  const auto [member, offset] = binding->first;
  for (uint64_t at = 0; at < binding->second.bytes; at += kGranularity)
    granule_of(member, offset + at).file_id = 0;
  --binding->second.memory->uses().bindings;
  return bindings_.erase(binding);
}

}  // namespace heddle::emulator::machine
