// Pull: read all, write locally.
//   1. Meet, with a release: every source is written.
//   2. Load what this member needs from the others' sources, and give it to the sink.
//   3. Meet, with no release: no member still reads this one's source.
#pragma once

#include <heddle/algorithms/collective.cuh>

namespace heddle {

/// One system fence, and no doubled bytes. In a reduce every member reads every whole source, so it suits
/// small teams and middle sizes. A reduce or fcollect cannot be in place. The source is symmetric, and the
/// sink is anything. The members must map each other.
struct Pull {
  static constexpr abi::Algorithm id = abi::Algorithm::pull;

  template <class Rounds, abi::Kind kKind, class T, class Sink, class Source, class Op>
  HEDDLE_DEVICE static void run(Rounds& rounds, detail::Collective<kKind, T, Sink, Source, Op> c) {
    using detail::from;
    using detail::kHas;
    using detail::Row;
    static_assert(meta::is_pointer_v<Source>,
                  "heddle::Pull reads the other members' sources, so it needs a pointer");
    const detail::Members& members = rounds.members();
    const detail::Range part = c.part;
    const T* const source =
        c.source + (kHas<kKind, Row::kSrcPerMember> ? c.block(rounds.rank()) : 0) + part.first;

    rounds.enter();
    if constexpr (kHas<kKind, Row::kReduces>) {
      if (!kHas<kKind, Row::kRooted> || rounds.rank() == c.root) {
        reduce_copy(rounds.group(), detail::MemberCopies<const T>{source, members, 0, members.size()},
                    from(c.sink, part.first), part.count, c.op);
      }
    } else {
      HEDDLE_NO_UNROLL
      for (int turn = 1; turn <= (kHas<kKind, Row::kRooted> ? 1 : members.size()); ++turn) {
        const int member = kHas<kKind, Row::kRooted> ? c.root : members.after(turn);
        const uint64_t block = kHas<kKind, Row::kDstPerMember> ? c.block(member) : 0;
        copy_to(rounds.group(), members.on(member, source), from(c.sink, block + part.first), part.count);
      }
    }
    rounds.meet(false);
  }
};

}  // namespace heddle
