// A short call on a team that spans the network: one trip through the mailboxes, and no meeting.
//   1. Each member packs a message for every domain: its source, or the blocks for that domain's members.
//   2. It sends that, with a flag behind it, to its *slot* in the mailbox of one member there, its *carrier*.
//      In its own domain, a member is its own carrier.
//   3. It waits for every member's flag, at that member's carrier,
//   4. and loads what is meant for it from there. A reduction then combines that in rank order.
#pragma once

#include <heddle/abi/crossovers.hpp>
#include <heddle/algorithms/collective.cuh>

namespace heddle::detail::network {

/// One group's shot. It lives on the stack, and has no type, so a file has the code once.
struct Shot {
  WaitFor<abi::Awaited::member> site;
  Lanes<false> lanes;
  int rank;
  int root;
  uint32_t bytes;  ///< of the message, or of each member's block
  const char* source;
  char* sink;
  uint64_t stride;  ///< between the blocks of a side
  uint64_t flag;
  uint32_t flags_cell;
  uint32_t slots_cell;
  uint32_t slot_bytes;
  uint8_t traits;  ///< of the collective's row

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
  HEDDLE_DEVICE abi::Position& position() const { return site.team.channel_state().position; }
  HEDDLE_DEVICE uint32_t units_before(int domain) const {
    const int ahead = domain - domains().own_group;
    return (ahead - 1 + (ahead < 0 ? domains().groups : 0)) * units();
  }
  HEDDLE_DEVICE uint32_t data_for(int domain) const {
    return data_at(instr::load_relaxed(&position())) + units_before(domain) * abi::kUnitBytes;
  }
};

/// By one thread.
HEDDLE_LEAN_OUTLINE void reserve_messages(const Shot& shot) {
  instr::store_relaxed(&shot.position(), reserve(shot.units() * (shot.domains().groups - 1)));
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
HEDDLE_LEAN_OUTLINE void copy_parts(const Shot& shot, bool packs) {
  const abi::Grouping& domains = shot.domains();
  const bool by_domain = packs && !shot.has(Row::kSrcPerMember);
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
      dst = domain == domains.own_group ? shot.slot_of(shot.rank) : ring().data + shot.data_for(domain);
      dst += shot.part_at(part - domains.starts[domain]);
    } else {
      const int sender = shot.is_broadcast() ? shot.root : part;
      char* const own = shot.slot_of(sender) + shot.part_at(domains.own_place);
      src = on_pe(own, shot.carrier_of(sender, domains.own_group));
      if (shot.has(Row::kDstPerMember)) dst += shot.stride * sender;
      if (shot.has(Row::kReduces)) dst = own;  // free, unless this member is the carrier
      if (dst == src) continue;
    }
    const uint32_t low = low_bits(dst) | low_bits(src);
    uint32_t done = low % 16 == 0 ? copy_words<instr::Word16>(lanes, dst, src, 0, shot.bytes) : 0;
    if (low % 4 == 0) done = copy_words<uint32_t>(lanes, dst, src, done, shot.bytes);
    copy_words<char>(lanes, dst, src, done, shot.bytes);
  }
}

/// Steps 2 and 3.
HEDDLE_LEAN_OUTLINE void send_and_await(const Shot& shot) {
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
    post(instr::load_relaxed(&shot.position()) + shot.units_before(domain), request);
  }
  HEDDLE_NO_UNROLL
  for (const int sender : Turns(shot.lanes.rank, shot.lanes.size, shot.members())) {
    const uint64_t* const word = on_pe(shot.flag_of(sender), shot.carrier_of(sender, domains.own_group));
    wait_until([&] { return instr::load_relaxed(word) == shot.flag; }, [&] { return shot.site; });
  }
  instr::fence_acquire();  // pairs with each member's release, or its proxy's
}

/// The bytes of a slot, for a call that is short.
template <class Rounds, class C>
HEDDLE_DEVICE uint32_t slot_bytes_of(const Rounds& rounds, const C& c) {
  const uint32_t parts = kHas<C::kKind, Row::kSrcPerMember> ? tables_of(rounds.team()).largest : 1;
  return parts * Shot::padded(static_cast<uint32_t>(c.count * sizeof(typename C::Element)));
}

/// Whether the call goes over the network, is short, and fits the mailboxes and the ring. All members find
/// the same.
template <class Rounds, class C>
HEDDLE_DEVICE bool suits_shot(const Rounds& rounds, const C& c) {
  const uint64_t bytes = c.count * sizeof(typename C::Element);
  if (!rounds.mover().is_network() ||
      !abi::suits_network_shot(state().tuning, C::kKind, bytes, rounds.size()))
    return false;
  const uint32_t slot = slot_bytes_of(rounds, c);
  return slot <= least((rounds.members().rows() - 1) * abi::kCellBytes, abi::kChunkBytes) &&
         units_for(slot) * (tables_of(rounds.team()).domains.groups - 1) <= abi::kLongestRun;
}

template <class Rounds, abi::Kind kKind, class T, class Op>
HEDDLE_DEVICE void run_shot(Rounds& rounds, const Collective<kKind, T, T*, const T*, Op>& c) {
  const auto group = rounds.group();
  const Mailbox mailbox = rounds.template next_round<false>();
  rounds.record_call();
  // The flags take the two buffers by a count of their own. So every second shot rewrites them, and an old
  // one cannot match, however many meetings lie between.
  uint32_t& shots = rounds.team().channel_state().shots;
  const uint32_t earlier = instr::load(&shots);
  const Shot shot{mailbox.site(),
                  {group.rank(), group.size()},
                  rounds.rank(),
                  c.root,
                  static_cast<uint32_t>(c.part.count * sizeof(T)),
                  reinterpret_cast<const char*>(c.source + c.part.first),
                  reinterpret_cast<char*>(c.sink + c.part.first),
                  c.count * sizeof(T),
                  flagged(earlier, mailbox.flag()),
                  rounds.members().buffer_cell(earlier),
                  rounds.members().buffer_cell(rounds.progress().epoch) + rounds.size(),
                  slot_bytes_of(rounds, c),
                  static_cast<uint8_t>(abi::row_of(kKind).traits)};
  if (shot.lanes.rank == 0) {
    instr::store_relaxed(mailbox.flag_cell(0), Line{0});  // likewise a meeting's, however many shots
    reserve_messages(shot);
  }
  group.sync();  // hands the ring's units to the other threads
  if (shot.lanes.rank == 0) instr::store(&shots, earlier + 1);
  if (shot.sends()) copy_parts(shot, true);
  group.sync();  // every thread's copies before the release that follows
  keeping_warp_sync<decltype(group)::scope>([&] { send_and_await(shot); });
  group.sync();  // hands what the waiting threads acquired to the others
  if (shot.receives()) copy_parts(shot, false);
  if constexpr (kHas<kKind, Row::kReduces>) {
    group.sync();  // the operands fall to other threads than loaded them
    Op op = c.op;
    combine<T>(
        {shot.slot_of(0) + shot.part_at(shot.domains().own_place), shot.slot_bytes, nullptr, rounds.size(),
         shot.receives() ? shot.bytes / uint32_t{sizeof(T)} : 0, nullptr, false, shot.sink, shot.lanes},
        op);
  }
  group.sync();  // the sink is whole, and the round read, for every thread
}

}  // namespace heddle::detail::network
