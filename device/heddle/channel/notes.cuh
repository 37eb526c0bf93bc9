// A round in which each member tells each other one two numbers, on any route. A *note* lies behind its
// sender's flag, where no poll looks. Every thread of the receiver may read it.
#pragma once

#include <heddle/channel/rounds.cuh>

namespace heddle::detail {

struct Notes {
  using Note = instr::Word16;
  HEDDLE_DEVICE static Note* incoming(const Mailbox& mailbox, int member) {
    return reinterpret_cast<Note*>(mailbox.flag_cell(member)) + 1;
  }

  /// Whether a thread's own store reaches a member, so that notes can travel as lines and need no fence. Else
  /// they wait in this member's cells for a put.
  template <class Rounds>
  HEDDLE_DEVICE static bool sends_lines(const Rounds& rounds) {
    return !rounds.mover().is_network() && !rounds.mover().is_staged();
  }

  template <class Rounds>
  HEDDLE_DEVICE static void post(const Rounds& rounds, int member, Note note) {
    const Mailbox mailbox = rounds.mailbox();
    sends_lines(rounds) ? mailbox.send(member, 0, note) : instr::store(outgoing(mailbox, member), note);
  }

  /// Ends the round, with every member's note among the incoming ones.
  template <class Rounds>
  HEDDLE_DEVICE static void deliver(Rounds& rounds) {
    const Mailbox mailbox = rounds.mailbox();
    if (sends_lines(rounds)) {
      HEDDLE_NO_UNROLL
      for (const int member : share_of(rounds.group(), rounds.size())) {
        const Note note = mailbox.receive(member, 0, true, Note{});
        instr::fence_acquire();  // pairs with that member's release
        instr::store(incoming(mailbox, member), note);
      }
      return rounds.group().sync();  // every thread reads them
    }
    rounds.group().sync();  // the notes are written before other threads send them
    HEDDLE_NO_UNROLL
    for (int turn = 1; turn <= rounds.size(); ++turn) {
      const int member = rounds.members().after(turn);
      rounds.mover().put(member, incoming(mailbox, rounds.rank()), outgoing(mailbox, member), sizeof(Note));
    }
    rounds.group().sync();  // puts every thread's moves before the signalling threads' release
    rounds.finish_with_flags(true);
  }

 private:
  HEDDLE_DEVICE static Note* outgoing(const Mailbox& mailbox, int member) {
    return incoming(mailbox, member) + 1;
  }
};

}  // namespace heddle::detail
