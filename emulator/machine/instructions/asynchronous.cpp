// The bulk and fabric instructions: each checks its operands and issues a Transfer.
#include <heddle_emulator/async_hooks.hpp>

#include "emulator/machine/driver/endpoints.hpp"
#include "emulator/machine/driver/injection.hpp"
#include "emulator/machine/instructions/block.hpp"
#include "emulator/machine/instructions/places.hpp"

namespace heddle::emulator {
namespace {

using namespace machine;

constexpr uint64_t kCounterAlignment = 256;
constexpr uint64_t kMeetingNanoseconds = 10'000'000'000;

void check_operands(const char* instruction, const void* shared, uint64_t far, uint32_t bytes) {
  check(bytes > 0 && bytes % kTransferUnit == 0, Trap::misaligned, instruction, "misaligned size ", bytes,
        ", which must be a positive multiple of 16");
  check(far % kTransferUnit == 0, Trap::misaligned, instruction,
        "misaligned offset or global address: it lies ", far % kTransferUnit, " bytes past a multiple of 16");
  check_aligned(instruction, shared, kTransferUnit);
  check(is_shared(shared) && is_shared(static_cast<const char*>(shared) + bytes - 1), Trap::address,
        instruction, "the ", bytes, " bytes at ", shared, " are not in this block's shared memory");
}

/// `resolve(offset, piece)` fills in the far side of each piece.
template <class Resolve>
void cut_and_issue(Transfer transfer, const void* shared, uint64_t far, uint32_t bytes, Resolve resolve) {
  Block& block = running_block();
  check_operands(transfer.instruction, shared, far, bytes);
  for (uint32_t at = 0; at < bytes; at += transfer.pieces.back().bytes) {
    char* local = const_cast<char*>(static_cast<const char*>(shared)) + at;
    transfer.pieces.push_back({local, block.transfers.cut(far + at, bytes - at), {}, {}});
    resolve(at, transfer.pieces.back());
  }
  block.transfers.issue(std::move(transfer));
}

void issue_unicast(Transfer transfer, const void* shared, const void* global, uint32_t bytes) {
  Block& block = running_block();
  const char* name = transfer.instruction;
  const bool fetches = transfer.fetches;
  check(!is_shared(global), Trap::address, name, global, " is not a global address");
  transfer.remote = place_of(name, global, block.device, !fetches).remote_device >= 0;
  const auto resolve = [&](uint32_t at, Piece& piece) {
    const Place place = place_of(name, static_cast<const char*>(global) + at, block.device, !fetches);
    piece.far = {place.canonical};
    if (place.remote_device < 0) return;
    block.traffic.add(Path::bulk, false, fetches ? Flow::from_peer : Flow::to_peer, place.remote_device,
                      piece.bytes);
  };
  cut_and_issue(std::move(transfer), shared, reinterpret_cast<uintptr_t>(global), bytes, resolve);
}

void add_replicas(const char* name, bool fetches, const Object& object, uint64_t offset, Piece& piece) {
  Block& block = running_block();
  const int members = object.properties().team_size;
  for (int member = 0; member < members; ++member)
    piece.far.push_back(bound_replica(name, object, member, offset));
  if (object.properties().kind == ObjectKind::unicast_endpoint) {
    if (!object.imported() && object.device_of(0) == block.device) return;
    block.traffic.add(Path::fabric, false, fetches ? Flow::from_peer : Flow::to_peer, object.device_of(0),
                      piece.bytes);
    return;
  }
  block.traffic.add(Path::fabric, false, fetches ? Flow::switch_to_device : Flow::device_to_switch,
                    block.device, piece.bytes);
  for (int member = 0; member < members; ++member) {
    block.traffic.add(Path::fabric, false, fetches ? Flow::device_to_switch : Flow::switch_to_device,
                      object.device_of(member), piece.bytes);
  }
}

const Object& endpoint_for(const char* name, FabricAddress address) {
  const int issuer = running_block().device;
  const auto [object, ready] = endpoint_with_id(address.endpoint);
  check(object != nullptr, Trap::address, name, "id ", address.endpoint,
        " names no endpoint in this process");
  check(ready, Trap::address, name, "endpoint ", address.endpoint,
        " is not known to be ready. Poll cuLogicalEndpointQuery first");
  const bool multicast = object->properties().kind == ObjectKind::multicast_endpoint;
  check(
      multicast == address.multimem, Trap::instruction, name, "endpoint ", address.endpoint,
      multicast ? " is multicast, so the instruction needs .multimem" : " is unicast, so .multimem is wrong");
  const bool member = object->member_of(issuer) >= 0;
  check(!multicast || member, Trap::address, name, "device ", issuer, " is no member of endpoint ",
        address.endpoint);
  check(multicast || !member || model().own_endpoint, Trap::address, name, "device ", issuer,
        " may not address its own unicast endpoint");
  return *object;
}

void issue_fabric(Transfer transfer, const void* shared, FabricAddress address, uint32_t bytes,
                  uint64_t* barrier, uint64_t counter) {
  const char* name = transfer.instruction;
  const bool fetches = transfer.fetches;
  const Object& endpoint = endpoint_for(name, address);
  std::vector<char*> counters;
  if (counter != kUncounted) {
    check(endpoint.properties().counted, Trap::instruction, name, "the endpoint lacks the COUNTED_OPS flag");
    check(transfer.mask == 0xffff, Trap::instruction, name,
          "PTX has no form with both .cp_mask and .counted");
    check(counter % kCounterAlignment == 0, Trap::misaligned, name, "misaligned counter offset ", counter,
          ", which must be a multiple of ", kCounterAlignment);
    check(counter + 8 <= address.offset || counter >= address.offset + bytes, Trap::address, name,
          "the counter lies inside the data");
    for (int member = 0; member < endpoint.properties().team_size; ++member) {
      counters.push_back(bound_replica(name, endpoint, member, counter));
    }
  }
  transfer.barrier = &running_block().barriers.at(name, barrier);
  transfer.transactions = fetches ? bytes : bytes / kTransferUnit;
  transfer.error = static_cast<uint8_t>(injected_status({kFabricOperation}));
  cut_and_issue(std::move(transfer), shared, address.offset, bytes, [&](uint32_t at, Piece& piece) {
    add_replicas(name, fetches, endpoint, address.offset + at, piece);
    piece.counters = counters;
  });
}

/// Waits for the other 31 lanes. True on the last to come, which issues for all before any other runs on.
bool meet_warp(const char* name, const std::array<uint64_t, 6>& operands) {
  Block& block = running_block();
  const int warp = thread_index() / kWarpSize;
  WarpMeeting& meeting = block.meetings[warp];
  check(block.threads >= (warp + 1) * kWarpSize, Trap::instruction, name, "it needs all 32 lanes of a warp");
  if (meeting.lanes++ == 0) meeting.operands = operands;
  check(meeting.operands == operands, Trap::instruction, name, "all 32 lanes must pass the same operands");
  note_progress();
  if (meeting.lanes == kWarpSize) {
    meeting.lanes = 0;
    ++meeting.round;
    return true;
  }
  const uint64_t start = nanoseconds();
  for (const uint64_t round = meeting.round; meeting.round == round; yield()) {
    check(nanoseconds() - start < kMeetingNanoseconds, Trap::instruction, name, "only ", meeting.lanes,
          " lanes came, and it needs all 32 lanes of a warp");
  }
  return false;
}

}  // namespace

void bulk_load(void* shared, const void* global, uint32_t bytes, uint64_t* barrier) {
  constexpr const char* kName = "cp.async.bulk";
  Mbarrier* completion = &running_block().barriers.at(kName, barrier);
  issue_unicast({.instruction = kName,
                 .path = Path::bulk,
                 .fetches = true,
                 .barrier = completion,
                 .transactions = bytes},
                shared, global, bytes);
}

void bulk_store(void* global, const void* shared, uint32_t bytes) {
  issue_unicast({.instruction = "cp.async.bulk", .path = Path::bulk, .fetches = false}, shared, global,
                bytes);
}

void bulk_reduce(void* global, const void* shared, uint32_t bytes, Element element, Reduction reduction) {
  constexpr const char* kName = "cp.reduce.async.bulk";
  const Arithmetic arithmetic{element, reduction};
  check_form(kName, Family::bulk_reduce, arithmetic);
  issue_unicast({.instruction = kName, .path = Path::bulk, .fetches = false, .arithmetic = arithmetic},
                shared, global, bytes);
}

void bulk_commit_group() { running_block().transfers.commit_group(); }

void bulk_wait_group(uint32_t pending, bool reads_only) {
  running_block().transfers.wait_for_groups(pending, reads_only);
}

void fabric_put(FabricAddress to, const void* shared, uint32_t bytes, uint64_t* barrier, uint16_t mask,
                uint64_t counter) {
  issue_fabric({.instruction = "fabric.try_put", .path = Path::fabric, .fetches = false, .mask = mask},
               shared, to, bytes, barrier, counter);
}

void fabric_reduce(FabricAddress to, const void* shared, uint32_t bytes, uint64_t* barrier, Element element,
                   Reduction reduction, uint64_t counter) {
  constexpr const char* kName = "fabric.try_red";
  const Arithmetic arithmetic{element, reduction};
  check_form(kName, Family::fabric_reduce, arithmetic);
  issue_fabric({.instruction = kName, .path = Path::fabric, .fetches = false, .arithmetic = arithmetic},
               shared, to, bytes, barrier, counter);
}

void fabric_get(void* shared, FabricAddress from, uint32_t bytes, uint64_t* barrier) {
  constexpr const char* kName = "fabric.try_get";
  check(!from.multimem, Trap::instruction, kName, "PTX has no .multimem form");
  issue_fabric({.instruction = kName, .path = Path::fabric, .fetches = true}, shared, from, bytes, barrier,
               kUncounted);
}

void fabric_pull_reduce(void* shared, FabricAddress from, uint32_t bytes, uint64_t* barrier, Element element,
                        Reduction reduction, Accumulate accumulate) {
  constexpr const char* kName = "fabric.try_pullred";
  check(from.multimem, Trap::instruction, kName, "PTX has only the .multimem form");
  check_form(kName, Family::pull_reduce, {element, reduction, accumulate});
  if (!meet_warp(kName, {reinterpret_cast<uintptr_t>(shared), from.endpoint, from.offset, bytes,
                         reinterpret_cast<uintptr_t>(barrier),
                         static_cast<uint64_t>(element) << 8 | static_cast<uint64_t>(reduction)})) {
    return;
  }
  // ptxas gives `.acc` the code of the plain add here, so no caller may count on the wider sum.
  issue_fabric({.instruction = kName,
                .path = Path::fabric,
                .fetches = true,
                .arithmetic = Arithmetic{element, reduction},
                .whole_warp = true},
               shared, from, bytes, barrier, kUncounted);
}

void fabric_atomic(Atomic op, FabricAddress word, uint32_t bytes, void* old, const void* operand,
                   uint64_t* barrier) {
  constexpr const char* kName = "fabric.try_atom";
  check(!word.multimem, Trap::instruction, kName, "PTX has no .multimem form");
  check(bytes == 4 || bytes == 8, Trap::instruction, kName, "there is no atomic of ", bytes, " bytes");
  check(word.offset % bytes == 0, Trap::misaligned, kName, "misaligned offset ", word.offset);
  if (op == Atomic::compare_exchange) check_aligned(kName, operand, size_t{2} * kTransferUnit);
  const auto phase = static_cast<uint32_t>(word.offset % kTransferUnit);
  word.offset -= phase;
  check_operands(kName, old, word.offset, kTransferUnit);
  issue_fabric({.instruction = kName,
                .path = Path::fabric,
                .fetches = false,
                .update = WordUpdate{op, phase, bytes, static_cast<char*>(old)}},
               operand, word, kTransferUnit, barrier, kUncounted);
}

void fabric_submit(bool fetching_only) { running_block().transfers.submit(fetching_only); }

void fabric_wait_reads() { running_block().transfers.wait_for_fabric_reads(); }

}  // namespace heddle::emulator
