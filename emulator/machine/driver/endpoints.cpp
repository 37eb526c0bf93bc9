// The driver's logical endpoints, with the order in which their calls must come.
#include "emulator/machine/driver/endpoints.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include "emulator/machine/driver/call.hpp"
#include "emulator/machine/driver/endpoint_calls.hpp"
#include "emulator/machine/driver/handles.hpp"

namespace heddle::emulator::machine {
namespace {

constexpr uint32_t kEndpointIds = 8192;
constexpr uint64_t kMaxBytes = uint64_t{4} << 40;
constexpr uint64_t kMaxCountedBytes = uint64_t{256} << 30;

struct Slot {
  std::shared_ptr<Object> object;
  bool reserved = false;
  bool asked = false;
  std::atomic<bool> ready{false};
};

std::span<Slot> slots() {
  static auto* const table = new std::array<Slot, kEndpointIds>;
  return *table;
}

template <class Body>
CUresult endpoint_call(const Call& call, Body body) {
  return driver_call(call, [&] {
    fail_unless(model().fabric, CUDA_ERROR_NOT_SUPPORTED);
    body();
  });
}

Slot& reserved_slot(uint64_t id) {
  require(id < kEndpointIds && slots()[id].reserved, "endpoint id ", id,
          " is not reserved. Call cuLogicalEndpointIdReserve first");
  return slots()[id];
}

Slot& empty_slot(uint64_t id) {
  Slot& slot = reserved_slot(id);
  require(slot.object == nullptr, "id ", id, " still names an endpoint. Call cuLogicalEndpointDestroy first");
  return slot;
}

Slot& used_slot(uint64_t id) {
  Slot& slot = reserved_slot(id);
  require(slot.object != nullptr, "id ", id, " names no endpoint. Create or import one first");
  return slot;
}

Object& bindable_endpoint(CUlogicalEndpointId id) {
  const Slot& slot = used_slot(id);
  require(slot.ready, "endpoint ", id, " is not known to be ready. Poll cuLogicalEndpointQuery first");
  require(!slot.object->imported() || slot.object->properties().kind == ObjectKind::multicast_endpoint,
          "an imported unicast endpoint cannot be bound; only its owner binds it");
  return *slot.object;
}

Properties checked(const CUlogicalEndpointProp* given) {
  require(given != nullptr, "the properties are null");
  const bool unicast = given->type == CU_LOGICAL_ENDPOINT_TYPE_UNICAST;
  require(unicast || given->type == CU_LOGICAL_ENDPOINT_TYPE_MULTICAST,
          "the type is neither unicast nor multicast");
  require(given->ipcHandleTypes <= CU_LOGICAL_ENDPOINT_IPC_HANDLE_TYPE_FABRIC &&
              given->flags <= CU_LOGICAL_ENDPOINT_FLAG_COUNTED_OPS,
          "the handle types or the flags are unknown");
  if (unicast) require_device(given->unicast.device);
  return {.kind = unicast ? ObjectKind::unicast_endpoint : ObjectKind::multicast_endpoint,
          .bytes = given->size,
          .handle_types = given->ipcHandleTypes != 0 ? unsigned{CU_MEM_HANDLE_TYPE_FABRIC} : 0,
          .team_size = unicast ? 1 : static_cast<int>(given->multicast.numDevices),
          .counted = given->flags != 0};
}

uint64_t max_bytes(const Properties& properties) { return properties.counted ? kMaxCountedBytes : kMaxBytes; }

}  // namespace

EndpointView endpoint_with_id(uint32_t id) {
  if (id >= kEndpointIds) return {nullptr, false};
  const bool ready = slots()[id].ready;
  return {slots()[id].object.get(), ready};
}

void count_endpoints(Resources& counts) {
  for (const Slot& slot : slots()) {
    if (slot.reserved) ++counts.endpoint_ids;
    if (slot.object != nullptr) counts.bindings += slot.object->bindings();
  }
}

}  // namespace heddle::emulator::machine

using namespace heddle::emulator::machine;

CUresult cuLogicalEndpointIdReserve(CUlogicalEndpointId* base, cuuint32_t count) {
  return endpoint_call({"cuLogicalEndpointIdReserve"}, [&] {
    require(count > 0, "the count is 0");
    // Ids mean nothing outside their process, so make them differ between PEs.
    uint32_t start = 1 + static_cast<uint32_t>(model().pe) * 37 % 101;
    for (uint32_t id = start; id - start < count; ++id) {
      fail_unless(id < kEndpointIds, CUDA_ERROR_OUT_OF_MEMORY);
      if (slots()[id].reserved) start = id + 1;
    }
    answer(base, start);
    for (Slot& slot : slots().subspan(start, count)) slot.reserved = true;
  });
}

CUresult cuLogicalEndpointIdRelease(CUlogicalEndpointId base, cuuint32_t count) {
  return endpoint_call({"cuLogicalEndpointIdRelease"}, [&] {
    require(count > 0, "the count is 0");
    for (uint64_t i = 0; i < count; ++i) empty_slot(base + i);
    for (Slot& slot : slots().subspan(base, count)) slot.reserved = false;
  });
}

CUresult cuLogicalEndpointGetLimits(cuuint64_t* alignment, cuuint64_t* max_size,
                                    const CUlogicalEndpointProp* properties) {
  return endpoint_call({"cuLogicalEndpointGetLimits"}, [&] {
    answer(max_size, max_bytes(checked(properties)));
    answer(alignment, kGranularity);
  });
}

CUresult cuLogicalEndpointCreate(CUlogicalEndpointId id, const CUlogicalEndpointProp* given) {
  return endpoint_call({"cuLogicalEndpointCreate"}, [&] {
    Slot& slot = empty_slot(id);
    const Properties properties = checked(given);
    const bool unicast = properties.kind == ObjectKind::unicast_endpoint;
    require(properties.bytes > 0 && properties.bytes % kGranularity == 0 &&
                properties.bytes <= max_bytes(properties),
            "the size ", properties.bytes, " must be a multiple of ", kGranularity, ", up to ",
            max_bytes(properties));
    require(unicast || (properties.team_size >= 2 && properties.team_size <= model().devices),
            "numDevices is ", properties.team_size, ", and must be from 2 to ", model().devices);
    slot.object = Object::create(properties);
    if (unicast) slot.object->add_device(given->unicast.device);
  });
}

CUresult cuLogicalEndpointExport(void* handle, CUlogicalEndpointId id, CUlogicalEndpointIpcHandleType type) {
  return endpoint_call({"cuLogicalEndpointExport", -1, true}, [&] {
    const Object& endpoint = *used_slot(id).object;
    require(handle != nullptr, "the handle pointer is null");
    require(type == CU_LOGICAL_ENDPOINT_IPC_HANDLE_TYPE_FABRIC && endpoint.properties().handle_types != 0,
            "this handle type was not asked for when the endpoint was created");
    const Ticket ticket = endpoint.ticket();
    std::memcpy(handle, &ticket, sizeof ticket);
  });
}

CUresult cuLogicalEndpointImport(CUlogicalEndpointId id, const void* handle,
                                 CUlogicalEndpointIpcHandleType type) {
  return endpoint_call({"cuLogicalEndpointImport", -1, true}, [&] {
    Slot& slot = empty_slot(id);
    require(handle != nullptr && type == CU_LOGICAL_ENDPOINT_IPC_HANDLE_TYPE_FABRIC,
            "a fabric handle is needed");
    Ticket ticket{};
    std::memcpy(&ticket, handle, sizeof ticket);
    const std::shared_ptr<Object> object = Object::import(ticket);
    const ObjectKind kind = object->properties().kind;
    require(kind == ObjectKind::unicast_endpoint || kind == ObjectKind::multicast_endpoint,
            "the handle is not that of an endpoint");
    slot.object = object;
  });
}

CUresult cuLogicalEndpointAddDevice(CUlogicalEndpointId id, CUdevice device) {
  return endpoint_call({"cuLogicalEndpointAddDevice", device}, [&] {
    Object& endpoint = *used_slot(id).object;
    require_device(device);
    require(endpoint.properties().kind == ObjectKind::multicast_endpoint, "endpoint ", id,
            " is not multicast");
    endpoint.add_device(device);
  });
}

CUresult cuLogicalEndpointQuery(CUlogicalEndpointId base, cuuint32_t count, int* ready) {
  return endpoint_call({"cuLogicalEndpointQuery"}, [&] {
    require(count > 0, "the count is 0");
    bool all = true;
    for (uint64_t i = 0; i < count; ++i) {
      Slot& slot = used_slot(base + i);
      // No endpoint is ready when first asked, so that a caller who does not poll is caught.
      all = all && slot.asked && slot.object->complete();
      slot.asked = true;
    }
    answer(ready, static_cast<int>(all));
    if (!all) return;
    for (Slot& slot : slots().subspan(base, count)) {
      slot.object->meet_members();
      slot.ready = true;
    }
  });
}

CUresult cuLogicalEndpointBindMem(CUlogicalEndpointId id, CUdevice device, cuuint64_t offset,
                                  CUmemGenericAllocationHandle memory, cuuint64_t memory_offset,
                                  cuuint64_t bytes, unsigned long long flags) {
  return endpoint_call({"cuLogicalEndpointBindMem", device}, [&] {
    require(flags == 0, "the flags must be 0");
    bindable_endpoint(id).bind(device, offset, object_of(memory), memory_offset, bytes);
  });
}

CUresult cuLogicalEndpointBindAddr(CUlogicalEndpointId id, CUdevice device, cuuint64_t offset, void* address,
                                   cuuint64_t bytes, unsigned long long flags) {
  return endpoint_call({"cuLogicalEndpointBindAddr", device}, [&] {
    require(flags == 0, "the flags must be 0");
    const auto [memory, memory_offset] = memory_at(address);
    bindable_endpoint(id).bind(device, offset, memory, memory_offset, bytes);
  });
}

CUresult cuLogicalEndpointUnbind(CUlogicalEndpointId id, CUdevice device, cuuint64_t offset,
                                 cuuint64_t bytes) {
  return endpoint_call({"cuLogicalEndpointUnbind", device},
                       [&] { bindable_endpoint(id).unbind(device, offset, bytes, true); });
}

CUresult cuLogicalEndpointDestroy(CUlogicalEndpointId id) {
  return endpoint_call({"cuLogicalEndpointDestroy"}, [&] {
    Slot& slot = used_slot(id);
    slot.ready = false;
    slot.asked = false;
    slot.object.reset();
  });
}
