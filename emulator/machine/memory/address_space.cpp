#include "emulator/machine/memory/address_space.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <map>
#include <vector>

#include "emulator/machine.hpp"
#include "emulator/machine/driver/call.hpp"

namespace heddle::emulator::machine {

std::array<std::atomic<GranuleTable*>, kTableEntries> granule_tables;

namespace {

constexpr int kReservedFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

struct AddressSpace {
  std::map<const char*, uint64_t> reservations;
  std::map<const char*, Mapping> mappings;
};

AddressSpace& space() {
  static auto* const instance = new AddressSpace;
  return *instance;
}

bool is_reserved(const char* start, uint64_t bytes) {
  auto next = space().reservations.upper_bound(start);
  if (next == space().reservations.begin()) return false;
  const auto& [base, length] = *--next;
  const auto offset = static_cast<uint64_t>(start - base);
  return offset < length && bytes <= length - offset;
}

void publish(const Mapping& range, Mapping* value) {
  for (uint64_t at = 0; at < range.bytes; at += kGranularity) {
    const uintptr_t granule = reinterpret_cast<uintptr_t>(range.start + at) / kGranularity;
    std::atomic<GranuleTable*>& table = granule_tables[granule / kTableEntries % kTableEntries];
    if (table == nullptr) {
      void* zeroed = mmap(nullptr, sizeof(GranuleTable), PROT_READ | PROT_WRITE, kReservedFlags, -1, 0);
      fail_unless(zeroed != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
      table = static_cast<GranuleTable*>(zeroed);
    }
    (*table)[granule % kTableEntries].store(value, std::memory_order_release);
  }
}

/// The mappings that make up the range exactly.
std::vector<Mapping*> whole_mappings(const char* start, uint64_t bytes) {
  require(bytes > 0, "the size is 0");
  std::vector<Mapping*> found;
  for (uint64_t at = 0; at < bytes; at += found.back()->bytes) {
    Mapping* mapping = mapping_at(start + at);
    require(mapping != nullptr, "nothing is mapped at ", static_cast<const void*>(start + at));
    require(mapping->start == start + at && mapping->bytes <= bytes - at,
            "the range covers only a part of the mapping at ", static_cast<const void*>(mapping->start));
    found.push_back(mapping);
  }
  return found;
}

const char* explain_fault(const char* address) {
  if (const Mapping* mapping = mapping_at(address)) {
    return mapping->multicast
               ? "a plain access to a multicast address, which only multimem instructions may use"
               : "the mapping does not allow this access; see cuMemSetAccess";
  }
  return is_reserved(address, 1) ? "the address is reserved, but no device memory is mapped there" : nullptr;
}

struct sigaction earlier_handler;

/// Code that dereferences a pointer by itself passes no hook, so it is caught here. The process then dies
/// as it would have, at the faulting line.
void on_segmentation_fault(int /*signal*/, siginfo_t* details, void* /*context*/) {
  if (const char* cause = explain_fault(static_cast<const char*>(details->si_addr))) {
    std::array<char, 256> line{};
    const int length =
        std::snprintf(line.data(), line.size(), "heddle emulator: PE %d: illegal access at %p: %s\n",
                      model().pe, details->si_addr, cause);
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), static_cast<size_t>(length));
  }
  sigaction(SIGSEGV, &earlier_handler, nullptr);
  if (details->si_code <= 0) (void)raise(SIGSEGV);  // it was sent, so returning would not repeat it
}

void watch_for_faults() {
  static std::once_flag once;
  std::call_once(once, [] {
    struct sigaction action{};
    action.sa_sigaction = on_segmentation_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &earlier_handler);
  });
}

}  // namespace

char* reserve(uint64_t bytes, uint64_t alignment) {
  watch_for_faults();
  alignment = std::max<uint64_t>(alignment, kGranularity);
  fail_unless(bytes + alignment > bytes, CUDA_ERROR_OUT_OF_MEMORY);
  void* padded = mmap(nullptr, bytes + alignment, PROT_NONE, kReservedFlags, -1, 0);
  fail_unless(padded != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  const uint64_t head = -reinterpret_cast<uintptr_t>(padded) % alignment;
  char* start = static_cast<char*>(padded) + head;
  if (head > 0) munmap(padded, head);
  munmap(start + bytes, alignment - head);
  space().reservations[start] = bytes;
  return start;
}

void free_reservation(char* start, uint64_t bytes) {
  const auto found = space().reservations.find(start);
  require(found != space().reservations.end() && found->second == bytes,
          "the address and size are not those of a reservation");
  const auto inside = space().mappings.lower_bound(start);
  require(inside == space().mappings.end() || inside->first >= start + bytes,
          "the range still holds a mapping");
  munmap(start, bytes);
  space().reservations.erase(found);
}

void map(char* start, uint64_t bytes, const std::shared_ptr<Object>& object) {
  const Properties& properties = object->properties();
  require(bytes > 0 && (reinterpret_cast<uintptr_t>(start) | bytes) % kGranularity == 0,
          "the address and size must be multiples of ", kGranularity);
  require(bytes <= properties.bytes, "the size ", bytes, " exceeds the object's ", properties.bytes);
  require(is_reserved(start, bytes), "the range does not lie in one reservation");
  const auto next = space().mappings.lower_bound(start);
  require(mapping_at(start) == nullptr && (next == space().mappings.end() || next->first >= start + bytes),
          "the range is mapped already");
  const bool multicast = properties.kind == ObjectKind::multicast;
  if (!multicast) {
    const void* mapped = mmap(start, bytes, PROT_NONE, MAP_SHARED | MAP_FIXED | MAP_NORESERVE,
                              object->home().descriptor, static_cast<off_t>(object->data_offset()));
    fail_unless(mapped != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  }
  Mapping& mapping = space().mappings[start] = {.start = start,
                                                .bytes = bytes,
                                                .object = object,
                                                .multicast = multicast,
                                                .foreign = &object->home() != &own_file(),
                                                .device = properties.device,
                                                .canonical = object->data(),
                                                .readers = {},
                                                .writers = {}};
  ++object->uses().mappings;
  publish(mapping, &mapping);
}

void unmap(char* start, uint64_t bytes) {
  const std::vector<Mapping*> mappings = whole_mappings(start, bytes);
  for (const Mapping* mapping : mappings) {
    const Object::Uses& uses = mapping->object->uses();
    require(uses.bindings == 0 || uses.handles + uses.mappings > 1,
            "this would free memory that is still bound. Unbind it first");
  }
  const void* reserved = mmap(start, bytes, PROT_NONE, kReservedFlags | MAP_FIXED, -1, 0);
  fail_unless(reserved != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  for (const Mapping* mapping : mappings) {
    publish(*mapping, nullptr);
    --mapping->object->uses().mappings;
    const char* key = mapping->start;
    space().mappings.erase(key);
  }
}

void set_access(char* start, uint64_t bytes, int device, bool read, bool write) {
  for (Mapping* mapping : whole_mappings(start, bytes)) {
    mapping->readers[device] = read;
    mapping->writers[device] = write;
    if (mapping->multicast) continue;
    const int protection =
        (mapping->readers.any() ? PROT_READ : 0) | (mapping->writers.any() ? PROT_WRITE : 0);
    fail_unless(mprotect(mapping->start, mapping->bytes, protection) == 0, CUDA_ERROR_OUT_OF_MEMORY);
  }
}

size_t count_reservations() { return space().reservations.size(); }
size_t count_mappings() { return space().mappings.size(); }

int device_of_mapping(const void* address) {
  const Mapping* mapping = mapping_at(address);
  return mapping != nullptr ? mapping->device : -1;
}

void fill(void* address, int value, size_t bytes) {
  if (value == 0 && mapping_at(address) != nullptr) {
    zero(static_cast<char*>(address), bytes);
  } else {
    std::memset(address, value, bytes);
  }
}

}  // namespace heddle::emulator::machine
