// Parcels between the members of a channel (abi/network.hpp). They need no memory of the program's or the
// team's: a relay holds one in the ring, where the kernel works on it in place.
#pragma once

#include <heddle/routes/network_domains.cuh>
#include <heddle/routes/network_transfer.cuh>

namespace heddle::detail::network {

inline constexpr int kNobody = -1;

/// A member's parcels on a channel, counted since the team was made.
struct ParcelCounts {
  uint64_t arrived;  ///< from it; the proxy writes this
  uint64_t taken;
  uint64_t sent;  ///< to it
};

/// One group's relay of a parcel.
struct Relay {
  Team team;
  uint32_t first_cell;  ///< of the channel's mailbox
  int rank;
  int from = kNobody;
  int to = kNobody;
  uint32_t bytes = 0;

  /// In the second half of that member's cell of flags.
  HEDDLE_DEVICE ParcelCounts& counts_of(int member) const {
    return *reinterpret_cast<ParcelCounts*>(cell_at(first_cell + member) + abi::kCellBytes / 2);
  }
  /// Valid once the group has synced behind `open_relay`.
  HEDDLE_DEVICE char* data() const { return ring().data + data_at(position_of_group(team)); }
};

/// By one thread. The data then holds the next parcel of `from`.
HEDDLE_LEAN_OUTLINE void open_relay(const Relay& relay) {
  if (relay.from != kNobody) {
    // Before it reserves, since units that wait for another kernel would hold up this PE's other calls.
    ParcelCounts& counts = relay.counts_of(relay.from);
    const uint64_t taken = counts.taken++;
    wait_until([&] { return instr::load_relaxed(&counts.arrived) != taken; },
               [&] { return WaitFor<abi::Awaited::network>{Team::world(), pe_of(relay.team, relay.from)}; });
  }
  const abi::Position position = reserve_for_group(relay.team, units_for(relay.bytes));
  const bool sends = relay.to != kNobody;
  abi::Request request =
      request_for_data(abi::Opcode::relay, pe_of(relay.team, sends ? relay.to : relay.from),
                       offset_of(&relay.counts_of(relay.rank).arrived), units_for(relay.bytes),
                       data_at(position), sends ? relay.bytes : 0);
  request.expected = relay.from != kNobody ? offset_of(&relay.counts_of(relay.from).arrived) : 0;
  request.value = sends ? ++relay.counts_of(relay.to).sent : 0;
  post(position, request);
  if (relay.from != kNobody) await_answer(position);
}

/// By the same thread. Sends the data to `to`.
HEDDLE_LEAN_OUTLINE void close_relay(const Relay& relay) { give_up(position_of_group(relay.team)); }

}  // namespace heddle::detail::network
