// The register forms of `multimem.*`.
#include <cstring>
#include <heddle_emulator/multimem_hooks.hpp>

#include "emulator/machine/instructions/block.hpp"
#include "emulator/machine/instructions/places.hpp"

namespace heddle::emulator {
namespace {

using namespace machine;

void check_width(const char* instruction, size_t bytes, Element element) {
  const bool vector = element == Element::f32 || size_of(element) < 4;
  const bool exists = vector ? bytes == 4 || bytes == 8 || bytes == 16 : bytes == size_of(element);
  check(exists, Trap::instruction, instruction, "PTX has no form of ", bytes, " bytes for this type");
}

/// Calls `visit` with the address of each replica, from a seeded first one on, and counts the traffic.
template <class Visit>
void for_each_replica(Block& block, const char* instruction, const void* address, size_t bytes, bool writes,
                      bool strong, Visit visit) {
  check_aligned(instruction, address, bytes);
  const Mapping& mapping = multicast_mapping(instruction, address, block.device, writes);
  const Object& object = *mapping.object;
  const int members = object.properties().team_size;
  const Flow issuer_side = writes ? Flow::device_to_switch : Flow::switch_to_device;
  const Flow member_side = writes ? Flow::switch_to_device : Flow::device_to_switch;
  block.traffic.add(Path::multimem, strong, issuer_side, block.device, bytes);
  if (writes) block.chains.note_send();
  auto member = static_cast<int>(block.dice.below(static_cast<uint32_t>(members)));
  for (int visited = 0; visited < members; ++visited) {
    visit(bound_replica(instruction, object, member, mapping.offset_of(address)));
    block.traffic.add(Path::multimem, strong, member_side, object.device_of(member), bytes);
    if (++member == members) member = 0;
  }
}

/// Cuts an operand into the parts that land on their own.
template <class Visit>
void for_each_part(const void* value, size_t bytes, size_t part_bytes, Visit visit) {
  for (size_t at = 0; at < bytes; at += part_bytes) {
    uint64_t part = 0;
    const char* from = static_cast<const char*>(value) + at;
    if (part_bytes == 8) {
      std::memcpy(&part, from, 8);
    } else {
      std::memcpy(&part, from, 4);
    }
    visit(at, part);
  }
}

}  // namespace

void multimem_load_reduce(void* value, const void* address, size_t bytes, Element element,
                          Reduction reduction, Accumulate accumulate, Order order) {
  constexpr const char* kName = "multimem.ld_reduce";
  const Arithmetic arithmetic{element, reduction, accumulate};
  Block& block = running_block();
  check_form(kName, Family::multimem_load_reduce, arithmetic);
  check_width(kName, bytes, element);
  check(order != Order::release, Trap::instruction, kName, "a load cannot release");
  block.count_load(order == Order::weak ? 1 : Block::kPollWeight);
  std::array<const char*, kMaxDevices> sources;
  size_t count = 0;
  for_each_replica(block, kName, address, bytes, false, order != Order::weak, [&](const char* replica) {
    for (size_t at = 0; at < bytes; at += 8) block.stores.settle(replica + at);
    sources[count++] = replica;
  });
  combine(value, {sources.data(), count}, bytes, arithmetic);
}

void multimem_store(void* address, const void* value, size_t bytes, Element element, Order order) {
  constexpr const char* kName = "multimem.st";
  Block& block = running_block();
  check_width(kName, bytes, element);
  check(order != Order::acquire, Trap::instruction, kName, "a store cannot acquire");
  if (order == Order::release) block.release();
  const bool strong = order != Order::weak;
  // Nobody may watch a weak store land, so tearing it finely would only cost time.
  const size_t part_bytes = strong ? std::max<size_t>(size_of(element), 4) : std::min<size_t>(bytes, 8);
  for_each_replica(block, kName, address, bytes, true, strong, [&](char* replica) {
    for_each_part(value, bytes, part_bytes, [&](size_t at, uint64_t part) {
      block.stores.store(replica + at, part, part_bytes, strong);
    });
  });
  note_progress();
}

void multimem_reduce(void* address, const void* value, size_t bytes, Element element, Reduction reduction,
                     Order order) {
  constexpr const char* kName = "multimem.red";
  const Arithmetic arithmetic{element, reduction};
  Block& block = running_block();
  check_form(kName, Family::multimem_reduce, arithmetic);
  check_width(kName, bytes, element);
  check(order == Order::relaxed || order == Order::release, Trap::instruction, kName,
        "the order must be relaxed or release");
  if (order == Order::release) block.release();
  const size_t part_bytes = std::min<size_t>(bytes, 8);
  for_each_replica(block, kName, address, bytes, true, true, [&](char* replica) {
    for_each_part(value, bytes, part_bytes, [&](size_t at, uint64_t part) {
      block.stores.reduce(replica + at, part, part_bytes, arithmetic);
    });
  });
  note_progress();
}

}  // namespace heddle::emulator
