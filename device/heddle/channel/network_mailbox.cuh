// The mailbox of a team that spans the network. A round of it is a *shot*: one trip, and no meeting.
//   1. Each member packs a message for every domain: its source, or the blocks for that domain's members.
//   2. It sends that, with a flag behind it, to its *slot* in the mailbox of one member there, its *carrier*.
//      In its own domain, a member is its own carrier.
//   3. It waits for every member's flag, at that member's carrier,
//   4. and loads what is meant for it from there, into its sink or else its own slots.
#pragma once

#include <heddle/abi/collectives.hpp>
#include <heddle/channel/rounds.cuh>

namespace heddle::detail::network {

/// One group's shot. It has no type, so where its steps are called, a file has their code once.
struct Shot {
  using Row = abi::CollectiveRow;

  WaitFor<abi::Awaited::member> site;
  const char* source;
  char* sink;       ///< null for this member's slots
  uint64_t stride;  ///< between the blocks of a side
  uint32_t bytes;   ///< of the message, or of each member's block
  uint32_t slot_bytes;
  int root;
  uint8_t traits;  ///< of the collective's row

  // Set by `shoot`.
  Lanes<false> lanes{};
  uint64_t flag = 0;
  int rank = 0;
  uint32_t flags_cell = 0;
  uint32_t slots_cell = 0;

  HEDDLE_DEVICE bool has(Row::Trait trait) const { return (traits & trait) != 0; }
  HEDDLE_DEVICE bool is_broadcast() const { return has(Row::kRooted) && !has(Row::kReduces); }
  HEDDLE_DEVICE bool sends() const { return !is_broadcast() || rank == root; }
  HEDDLE_DEVICE bool receives() const { return is_broadcast() || !has(Row::kRooted) || rank == root; }
  HEDDLE_DEVICE const abi::Grouping& domains() const { return tables_of(site.team).domains; }
  HEDDLE_DEVICE int members() const { return size_of_team(tables_of(site.team)); }

  /// What `bytes` take in a message. The proxy writes a single word sooner than a pack.
  HEDDLE_DEVICE static uint32_t padded(uint32_t bytes) {
    const uint32_t grain = bytes <= 8 ? 8 : 16;
    return (bytes + grain - 1) & (0 - grain);
  }
  /// Where the part for the member at `place` of a domain starts in a message.
  HEDDLE_DEVICE uint32_t part_at(int place) const {
    return has(Row::kSrcPerMember) ? place * padded(bytes) : 0;
  }

  // These two are symmetric addresses.
  HEDDLE_DEVICE char* slot_of(int sender) const { return cell_at(slots_cell) + sender * slot_bytes; }
  HEDDLE_DEVICE uint64_t* flag_of(int sender) const {
    return reinterpret_cast<uint64_t*>(cell_at(flags_cell + sender)) + 1;
  }
  /// A PE.
  HEDDLE_DEVICE int carrier_of(int sender, int domain) const {
    return pe_of(site.team,
                 domains().group_of[sender] == domain ? sender : worker_of(domains(), domain, sender));
  }

  // The messages for the other domains lie side by side in the ring, from the next domain's on.
  HEDDLE_DEVICE uint32_t units() const { return sends() && slot_bytes != 0 ? units_for(slot_bytes) : 1; }
  HEDDLE_DEVICE uint32_t units_before(int domain) const {
    const int ahead = domain - domains().own_group;
    return (ahead - 1 + (ahead < 0 ? domains().groups : 0)) * units();
  }
  HEDDLE_DEVICE uint32_t data_for(int domain) const {
    return data_at(position_of_group(site.team)) + units_before(domain) * abi::kUnitBytes;
  }

  /// Where this member packs the part for the member at `place` of `domain`.
  HEDDLE_DEVICE char* outgoing(int domain, int place) const {
    return (domain == domains().own_group ? slot_of(rank) : ring().data + data_for(domain)) + part_at(place);
  }
  /// Where its slots hold what `sender` has for it. That is free, unless this member is the carrier.
  HEDDLE_DEVICE char* incoming(int sender) const { return slot_of(sender) + part_at(domains().own_place); }
};

/// By one thread.
HEDDLE_DEVICE void reserve_messages(const Shot* of) {
  const Shot& shot = *of;
  reserve_for_group(shot.site.team, shot.units() * (shot.domains().groups - 1));
}

/// Copies whole words from byte `first` on, and gives where they end.
template <class Word>
HEDDLE_DEVICE uint32_t copy_words(Lanes<false> lanes, char* dst, const char* src, uint32_t first,
                                  uint32_t bytes) {
  const uint32_t end = bytes / sizeof(Word) * sizeof(Word);
  HEDDLE_NO_UNROLL
  for (const uint32_t at : Turns(first + lanes.rank * sizeof(Word), lanes.size * sizeof(Word), end))
    instr::store(reinterpret_cast<Word*>(dst + at), instr::load(reinterpret_cast<const Word*>(src + at)));
  return end;
}

/// Step 1 if `packs`, and else step 4. The threads share the parts, so that all are under way at once.
HEDDLE_DEVICE void copy_parts(const Shot* of, bool packs) {
  const Shot& shot = *of;
  const abi::Grouping& domains = shot.domains();
  const bool by_domain = packs && !shot.has(Shot::Row::kSrcPerMember);
  uint32_t parts = by_domain ? domains.groups : shot.members();
  if (!packs && shot.is_broadcast()) parts = 1;
  const uint32_t width_bits = instr::top_bit(shot.lanes.size / parts | 1);
  const Lanes<false> lanes{shot.lanes.rank & ((1U << width_bits) - 1), 1U << width_bits};
  HEDDLE_NO_UNROLL
  for (const int part : Turns(shot.lanes.rank >> width_bits, shot.lanes.size, parts)) {
    const char* src = shot.source;
    char* dst = shot.sink;
    if (packs) {
      const int domain = by_domain ? part : domains.group_of[domains.ranks[part]];
      if (!by_domain) src += shot.stride * domains.ranks[part];
      dst = shot.outgoing(domain, part - domains.starts[domain]);
    } else {
      const int sender = shot.is_broadcast() ? shot.root : part;
      char* const own = shot.incoming(sender);
      src = on_pe(own, shot.carrier_of(sender, domains.own_group));
      dst = dst == nullptr ? own : dst + (shot.has(Shot::Row::kDstPerMember) ? shot.stride * sender : 0);
    }
    if (dst == src) continue;
    const uint32_t low = low_bits(dst) | low_bits(src);
    uint32_t done = low % 16 == 0 ? copy_words<instr::Word16>(lanes, dst, src, 0, shot.bytes) : 0;
    if (low % 4 == 0) done = copy_words<uint32_t>(lanes, dst, src, done, shot.bytes);
    copy_words<char>(lanes, dst, src, done, shot.bytes);
  }
}

/// Steps 2 and 3.
HEDDLE_DEVICE void send_and_await(const Shot* of) {
  const Shot& shot = *of;
  const abi::Grouping& domains = shot.domains();
  if (static_cast<int>(shot.lanes.rank) < domains.groups)
    instr::fence_release();  // the messages, and the group's loads of the last shot, before the flags
  HEDDLE_NO_UNROLL
  for (const int domain : Turns(shot.lanes.rank, shot.lanes.size, domains.groups)) {
    if (domain == domains.own_group) {
      instr::store_relaxed(shot.flag_of(shot.rank), shot.flag);
      continue;
    }
    const uint32_t bytes = shot.part_at(size_of(domains, domain) - 1) + Shot::padded(shot.bytes);
    abi::Request request = request_for_data(abi::Opcode::flagged_put, shot.carrier_of(shot.rank, domain),
                                            offset_of(shot.slot_of(shot.rank)), shot.units(),
                                            shot.data_for(domain), shot.sends() ? bytes : 0);
    request.expected = offset_of(shot.flag_of(shot.rank));
    request.value = shot.flag;
    post(position_of_group(shot.site.team) + shot.units_before(domain), request);
  }
  HEDDLE_NO_UNROLL
  for (const int sender : Turns(shot.lanes.rank, shot.lanes.size, shot.members())) {
    const uint64_t* const word = on_pe(shot.flag_of(sender), shot.carrier_of(sender, domains.own_group));
    wait_until([&] { return instr::load_relaxed(word) == shot.flag; }, [&] { return shot.site; });
  }
  instr::fence_acquire();  // pairs with each member's release, or its proxy's
}

/// The most that a slot holds, and that fits the ring once for each other domain.
HEDDLE_DEVICE uint32_t room_in_slot(const Members& members) {
  const uint32_t units = abi::kLongestRun / (tables_of(members.team()).domains.groups - 1U);
  return least(least((members.rows() - 1) * abi::kCellBytes, abi::kChunkBytes), units * abi::kUnitBytes);
}

HEDDLE_DEVICE uint32_t slots_cell_of(const Members& members, uint32_t epoch) {
  return members.buffer_cell(epoch) + members.size();
}

/// Makes the shot of the round that has begun. The group has synced since the last one, and syncs
/// before it reads the sink. If this member sends, all its threads call `pack()` for step 1.
template <Build kBuild, class Rounds, class Pack>
HEDDLE_DEVICE void shoot(Rounds& rounds, Shot& shot, Pack pack) {
  const auto group = rounds.group();
  const Members& members = rounds.members();
  // The flags take the two buffers by a count of their own. So every second shot rewrites them, and an old
  // one cannot match, however many meetings lie between.
  uint32_t& shots = members.team().channel_state().shots;
  const uint32_t earlier = instr::load(&shots);
  shot.lanes = {instr::opaque(group.rank()), group.size()};
  shot.rank = members.rank();
  shot.flag = flagged(earlier, rounds.mailbox().flag());
  shot.flags_cell = members.buffer_cell(earlier);
  shot.slots_cell = slots_cell_of(members, rounds.progress().epoch);
  if (shot.lanes.rank == 0) {
    instr::store_relaxed(rounds.mailbox().flag_cell(0), Line{0});  // likewise a meeting's, however many shots
    call<kBuild, reserve_messages>(&shot);
  }
  group.sync();  // hands the ring's units, and a source in the slot, to the other threads
  if (shot.lanes.rank == 0) instr::store(&shots, earlier + 1);
  if (shot.sends()) pack();
  group.sync();  // every thread's copies before the release that follows
  call_waiting<decltype(group)::scope, kBuild, send_and_await>(&shot);
  group.sync();  // hands what the waiting threads acquired to the others
  if (shot.receives()) call<kBuild, copy_parts>(&shot, false);
}

/// The slots of one round, for values in registers. A member writes its own, and `share` fills the others.
class Slots {
 public:
  static constexpr int kEveryMember = -1;

  /// As `lines_of`, so that one rule says on every route how many values a round takes.
  HEDDLE_DEVICE static uint32_t lines(const Members& members) {
    return least(lines_of(members), room_in_slot(members) / kLinePayload);
  }

  HEDDLE_DEVICE Slots(const Members& members, uint32_t epoch, uint32_t bytes)
      : first_cell_(slots_cell_of(members, epoch)), slot_bytes_(Shot::padded(bytes)) {}

  template <class Bits>
  HEDDLE_DEVICE void write(int own_rank, uint32_t index, const Bits& value) const {
    store_pack(slot_of(own_rank), index * sizeof(Bits), value);
  }
  template <class Bits>
  HEDDLE_DEVICE Bits read(int sender, uint32_t index) const {
    return load_pack<Bits, NoOperator>(slot_of(sender), index * sizeof(Bits));
  }

  /// Gives every member the slot of `sender`. The whole group calls it, and it ends with a sync. It is
  /// inline, since a call would cost more registers while an open channel's are live.
  template <Build kBuild = Build::in_line, class Rounds>
  HEDDLE_DEVICE void share(Rounds& rounds, int sender = kEveryMember) const {
    const uint8_t traits = sender == kEveryMember ? 0 : Shot::Row::kRooted;
    Shot shot{rounds.mailbox().site(),
              slot_of(rounds.rank()),
              nullptr,
              0,
              slot_bytes_,
              slot_bytes_,
              sender,
              traits};
    shoot<kBuild>(rounds, shot, [&] { call<kBuild, copy_parts>(&shot, true); });
    rounds.group().sync();  // the values fall to other threads than loaded them
  }

 private:
  HEDDLE_DEVICE char* slot_of(int sender) const { return cell_at(first_cell_) + sender * slot_bytes_; }

  uint32_t first_cell_;
  uint32_t slot_bytes_;
};

}  // namespace heddle::detail::network
