// One call's view of a team's channel: its rounds, its flags and its mailbox.
//
// In every round each member writes to every member and waits for every member. So a member that enters
// round e + 2 has heard from all in round e + 1, which each sent only after it had read all of round e:
// two buffers, taken in turn, need no further flow control.
#pragma once

#include <heddle/groups.cuh>
#include <heddle/wait.cuh>

namespace heddle::detail {

/// A sender's slot has 64 bytes at least. Its first word is written in every round that uses flags.
struct Exchange {
  Team team;
  TeamShape shape;
  uint32_t epoch;  ///< of the current round
  uint32_t hash;   ///< of the call, in the upper 16 bits; never 0

  HEDDLE_DEVICE int size() const { return shape.size; }
  HEDDLE_DEVICE int rank() const { return shape.rank; }
  HEDDLE_DEVICE int pe(int member) const { return team.pe(shape, member); }
  /// The member `steps` to the right of this one, for 0 to size() steps.
  HEDDLE_DEVICE int after(int steps) const { return rank() + steps - (rank() + steps < size() ? 0 : size()); }
  HEDDLE_DEVICE bool has(abi::TeamRoutes route) const { return (shape.routes & route) != 0; }

  HEDDLE_DEVICE void next_round() { ++epoch; }
  HEDDLE_DEVICE uint32_t flag() const { return (epoch & state().epoch_mask) | hash; }

  HEDDLE_DEVICE uint32_t slot_bytes() const {
    return team.channel() == 0 ? shape.large_slot_bytes : shape.small_slot_bytes;
  }
  /// What a message may take of a slot; the last line is the scrub's.
  HEDDLE_DEVICE uint32_t message_bytes() const { return slot_bytes() - uint32_t{sizeof(instr::Word16)}; }
  /// Both buffers: 2 * size() slots.
  HEDDLE_DEVICE char* mailbox() const {
    const auto channel = static_cast<uint32_t>(team.channel());
    return team.area() +
           (channel == 0 ? 0 : abi::kLargeMailboxBytes + (channel - 1) * state().small_mailbox_bytes);
  }
  /// Where `sender` writes to this PE in the current round: a symmetric address.
  HEDDLE_DEVICE char* slot(int sender) const {
    return mailbox() +
           ((epoch & 1) * static_cast<uint32_t>(size()) + static_cast<uint32_t>(sender)) * slot_bytes();
  }

  /// A wait for `sender`, or for several members if that is negative.
  HEDDLE_DEVICE WaitFor<abi::Awaited::member> site(int sender) const { return {team, sender}; }
};

/// An Exchange in two registers, to hold across a call. Flags use only the low 16 bits of an epoch.
class Ticket {
 public:
  HEDDLE_DEVICE explicit Ticket(const Exchange& x)
      : place_(instr::opaque(static_cast<uint32_t>(x.team.handle() * abi::kChannels + x.team.channel()))),
        round_(instr::opaque(x.epoch << 16 | x.hash >> 16)) {}

  HEDDLE_DEVICE void next_round() { round_ += 1U << 16; }
  HEDDLE_DEVICE Team team() const {
    return {static_cast<int>(place_ / abi::kChannels), static_cast<int>(place_ % abi::kChannels)};
  }
  HEDDLE_DEVICE Exchange open() const { return {team(), team().shape(), round_ >> 16, round_ << 16}; }

 private:
  uint32_t place_;
  uint32_t round_;
};

/// Calls `visit(member)` for each of `members`, spread over the group.
template <class Group, class Visit>
HEDDLE_DEVICE void for_members(Group group, int members, Visit visit) {
  HEDDLE_NO_UNROLL
  for (auto member = static_cast<int>(group.rank()); member < members;
       member += static_cast<int>(group.size()))
    visit(member);
}

/// Waits, spread over the group, until every member's slot starts with this round's flag, and acquires what
/// the members released before. The caller syncs the group afterwards.
template <bool kAcquires = true, class Group>
HEDDLE_DEVICE void await_flags(Group group, const Exchange& x) {
  // A lone thread polls several members at once, or it would pay a round trip to L2 for each.
  constexpr int kBatch = Group::scope == abi::Scope::thread ? 4 : 1;
  const uint32_t flag = x.flag();
  HEDDLE_NO_UNROLL
  for (int first = static_cast<int>(group.rank()); first < x.size();
       first += kBatch * static_cast<int>(group.size())) {
    const char* slot = x.slot(first);
    wait_until(
        [&] {
          uint32_t differs = 0;
          HEDDLE_UNROLL
          for (int b = 0; b < kBatch; ++b) {
            const auto* word = reinterpret_cast<const uint64_t*>(slot + b * x.slot_bytes());
            const uint32_t seen = b == 0 || first + b < x.size() ? flag_of(instr::load_relaxed(word)) : flag;
            differs |= seen ^ flag;
          }
          return differs == 0;
        },
        [&] { return x.site(kBatch == 1 ? first : -1); });
    if constexpr (kAcquires) instr::fence_acquire();
  }
}

}  // namespace heddle::detail
