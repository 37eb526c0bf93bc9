// One shot on a team that spans the network: a shot of its mailbox (channel/network_mailbox.cuh) for each
// piece of the message. A reduction then combines the operands in rank order.
#pragma once

#include <heddle/abi/crossovers.hpp>
#include <heddle/algorithms/units.cuh>
#include <heddle/channel/network_mailbox.cuh>

namespace heddle::detail::network {

/// Reaches no member's buffers but the caller's own, so it takes any source and any sink.
struct Shots {
  static constexpr abi::Algorithm id = abi::Algorithm::one_shot;

  /// Whether a call is short, and fits the mailboxes and the ring. All members find the same.
  template <class C>
  HEDDLE_DEVICE static bool is_short(const Members& members, const C& c) {
    const uint64_t bytes = c.count * sizeof(typename C::Element);
    return abi::suits_network_shot(state().tuning, C::kKind, bytes, members.size()) &&
           parts_in_slot<C>(members) * Shot::padded(static_cast<uint32_t>(bytes)) <= room_in_slot(members);
  }

  template <class Rounds, class C>
  HEDDLE_DEVICE static void run(Rounds& rounds, const C& c) {
    constexpr uint32_t kSize = sizeof(typename C::Element);
    NextShot shot{};
    shot.stride = c.count * kSize;
    shot.root = c.root;
    shot.traits = static_cast<uint8_t>(abi::row_of(C::kKind).traits);
    if constexpr (meta::is_pointer_v<decltype(c.source)>)
      shot.whole_source = reinterpret_cast<const char*>(c.source);
    if constexpr (meta::is_pointer_v<decltype(c.sink)>) shot.whole_sink = reinterpret_cast<char*>(c.sink);
    shot.first = c.part.first * kSize;
    shot.end = shot.first + c.part.count * kSize;
    shot.most = bytes_in_piece(rounds, c);
    HEDDLE_NO_UNROLL
    do {
      exchange(rounds, c, shot);
      rounds.group().sync();  // the sink is whole, and the round read, for every thread
      shot.first += shot.bytes;
    } while (shot.first < shot.end);
  }

 private:
  /// With what is left of the call, in bytes. Where the steps are called it lies on the stack, so the loop
  /// holds no registers.
  struct NextShot : Shot {
    const char* whole_source;
    char* whole_sink;
    uint64_t first;
    uint64_t end;
    uint32_t most;
  };

  template <class C>
  HEDDLE_DEVICE static uint32_t parts_in_slot(const Members& members) {
    return kHas<C::kKind, Row::kSrcPerMember> ? tables_of(members.team()).largest : 1;
  }

  /// Members that copy elements of different sizes cut the message at the same bytes.
  template <class Rounds, class C>
  HEDDLE_DEVICE static uint32_t bytes_in_piece(const Rounds& rounds, const C& c) {
    constexpr uint32_t kSize = sizeof(typename C::Element);
    const uint32_t parts = parts_in_slot<C>(rounds.members());
    const uint32_t room = room_in_slot(rounds.members());
    const auto all = static_cast<uint32_t>(least<uint64_t>(c.part.count * kSize, room + 1));
    if (parts * Shot::padded(all) <= room) return all;
    const uint32_t bytes = room / parts / kLargestMailboxElement * kLargestMailboxElement;
    if (HEDDLE_UNLIKELY(bytes < kSize)) {
      abi::Call call = rounds.call();
      call.count = room / kLinePayload;
      fail(abi::Fault::mailbox_too_small, call, rounds.team().handle(),
           parts * Shot::padded(greatest(kSize, kLargestMailboxElement)) / kLinePayload);
    }
    return kHas<C::kKind, Row::kReduces> ? bytes / kSize * kSize : bytes;
  }

  template <class Rounds, abi::Kind kKind, class T, class Sink, class Source, class Op>
  HEDDLE_DEVICE static void exchange(Rounds& rounds, const Collective<kKind, T, Sink, Source, Op>& c,
                                     NextShot& shot) {
    // Beside the caller's functions, a call costs more registers than the steps do inline.
    constexpr Build kBuild =
        meta::is_pointer_v<Sink> && meta::is_pointer_v<Source> ? Build::lean : Build::in_line;
    constexpr bool kCopiesToSink = meta::is_pointer_v<Sink> && !kHas<kKind, Row::kReduces>;
    constexpr bool kPerMember = kHas<kKind, Row::kSrcPerMember>;
    shot.site = rounds.template next_round<false>().site();
    rounds.record_call();
    shot.bytes = static_cast<uint32_t>(least<uint64_t>(shot.end - shot.first, shot.most));
    shot.slot_bytes = parts_in_slot<meta::decay_t<decltype(c)>>(rounds.members()) * Shot::padded(shot.bytes);
    if constexpr (meta::is_pointer_v<Source>) shot.source = shot.whole_source + shot.first;
    if constexpr (kCopiesToSink) shot.sink = shot.whole_sink + shot.first;

    shoot<kBuild>(rounds, shot, [&] {
      if constexpr (!meta::is_pointer_v<Source>) pack_function(shot, c);
      if constexpr (!meta::is_pointer_v<Source> && !kPerMember) {
        shot.source = shot.slot_of(shot.rank);
        rounds.group().sync();  // the elements fall to other threads than wrote them
      }
      if constexpr (meta::is_pointer_v<Source> || !kPerMember)
        call<kBuild, copy_parts>(static_cast<const Shot*>(&shot), true);
    });
    if constexpr (!kCopiesToSink) {
      rounds.group().sync();  // the elements fall to other threads than loaded them
      if (shot.receives()) unpack(shot, c);
    }
  }

  /// Calls the source once for each element: into every member's part, or else into the own slot alone.
  template <class C>
  HEDDLE_DEVICE static void pack_function(const NextShot& shot, const C& c) {
    using T = typename C::Element;
    const uint64_t first = shot.first / sizeof(T);
    constexpr bool kPerMember = kHas<C::kKind, Row::kSrcPerMember>;
    const abi::Grouping& domains = shot.domains();
    auto source = c.source;
    HEDDLE_NO_UNROLL
    for (int part = 0; part < (kPerMember ? shot.members() : 1); ++part) {
      const int member = kPerMember ? domains.ranks[part] : 0;
      const int domain = kPerMember ? domains.group_of[member] : domains.own_group;
      char* const packed = shot.outgoing(domain, part - domains.starts[domain]);
      HEDDLE_NO_UNROLL
      for (const uint32_t i : Turns(shot.lanes.rank, shot.lanes.size, shot.bytes / uint32_t{sizeof(T)})) {
        const auto value = static_cast<T>(source(c.block(member) + first + i));
        store_pack(packed, i * sizeof(T), instr::bit_cast<Values<T, 1>>(value));
      }
    }
  }

  /// From this member's slots to the sink.
  template <class C>
  HEDDLE_DEVICE static void unpack(const NextShot& shot, C c) {
    using T = typename C::Element;
    using Bits = Values<T, 1>;
    const uint32_t count = shot.bytes / uint32_t{sizeof(T)};
    const auto element = [&](int sender, uint32_t i) {
      return load_pack<Bits, NoOperator>(shot.incoming(sender), i * sizeof(T));
    };
    if constexpr (meta::is_pointer_v<decltype(c.sink)>) {
      combine<T>({shot.incoming(0), shot.slot_bytes, nullptr, shot.members(), count, nullptr, false,
                  shot.whole_sink + shot.first, shot.lanes},
                 c.op);
    } else {
      const uint64_t first = shot.first / sizeof(T);
      HEDDLE_NO_UNROLL
      for (const uint32_t i : Turns(shot.lanes.rank, shot.lanes.size, count)) {
        if constexpr (kHas<C::kKind, Row::kReduces>) {
          Accumulator<T, typename C::Operator, Bits> total;
          total.start(element(0, i));
          HEDDLE_NO_UNROLL
          for (int sender = 1; sender < shot.members(); ++sender) total.add(c.op, element(sender, i), 1);
          using Result = typename C::Result;
          c.sink(first + i, instr::bit_cast<Result>(total.template result_as<Result>()));
        } else if constexpr (C::kKind == abi::Kind::broadcast) {
          c.sink(first + i, instr::bit_cast<T>(element(c.root, i)));
        } else {
          HEDDLE_NO_UNROLL
          for (int sender = 0; sender < shot.members(); ++sender)
            c.sink(c.block(sender) + first + i, instr::bit_cast<T>(element(sender, i)));
        }
      }
    }
  }
};

}  // namespace heddle::detail::network
