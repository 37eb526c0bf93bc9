// The sum of one row over a small team, in one round of the mailbox. A warp sends each of its runs from
// registers and gets the run's sum back in registers, so nothing is staged and no warp waits for another.
//   A pair swaps its runs, and both members add.
//   A larger team sends each run to one member, which sums it and sends the result to all.
#pragma once

#include <heddle/channel/rounds.cuh>
#include <heddle/fused/eights.cuh>

namespace heddle::detail {

template <class T, class Rounds>
class RowShots {
 public:
  /// Equal on all members.
  HEDDLE_DEVICE static bool serve(const Rounds& rounds, int runs) {
    const int sent = rounds.size() == 2 ? runs : 2 * runs_of_owner(rounds.size(), runs, 0);
    return all_of(rounds.members().has(abi::kSmall),
                  sent * kRunUnits * kLinesOf<Unit> <= lines_of(rounds.members()));
  }

  /// In the round that has begun.
  HEDDLE_DEVICE RowShots(const Rounds& rounds, int runs)
      : rounds_(rounds), mailbox_(rounds.short_mailbox()), runs_(runs) {}

  HEDDLE_DEVICE void send(int run, const Eight& own) const {
    const uint32_t unit = unit_of(is_pair() ? run : 2 * place_of(run));
    mailbox_.send(partner_for(run), unit, element_of<Unit>(own, 0), true);
    mailbox_.send(partner_for(run), unit + kWarpSize, element_of<Unit>(own, 1), true);
  }

  /// Between the sends and the receives. Half a run is a warp's at once, so that more warps share the work.
  HEDDLE_DEVICE void sum_own_runs() const {
    const int runs = is_pair() ? 0 : runs_of_owner(mailbox_.size, runs_, mailbox_.rank);
    HEDDLE_NO_UNROLL
    for (const uint32_t turn : Turns(Block::rank() / kWarpSize, Block::size() / kWarpSize, 2 * runs)) {
      const uint32_t unit = unit_of(turn & ~1U) + turn % 2 * kWarpSize;
      Unit values[abi::kSmallTeam];
      mailbox_.receive_all(rounds_, values, unit, true);
      Accumulator<T, Sum, Unit> total;
      Sum sum;
      mailbox_.for_members([&](int member, bool exists) {
        if (member == 0) total.start(values[0]);
        if (member != 0 && exists) total.add(sum, values[member]);
      });
      mailbox_.send_all(unit + kRunUnits, total.result(), true);
    }
  }

  /// Turns what was sent of some runs into their sums, in one wait. They lie `step` apart from `first` on,
  /// and those past the row's end are left.
  template <int kCount>
  HEDDLE_DEVICE void receive(Eight (&values)[kCount], int first, int step) const {
    const Line* lines[kCount][2];
    HEDDLE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const int run = first + i * step;
      const uint32_t unit = unit_of(is_pair() ? run : 2 * place_of(run) + 1);
      lines[i][0] = mailbox_.lines_from(partner_for(run), unit);
      lines[i][1] = mailbox_.lines_from(partner_for(run), unit + kWarpSize);
    }
    Line seen[kCount][4];  // those that are not loaded look as if they had come
    HEDDLE_UNROLL
    for (int l = 0; l < 4 * kCount; ++l) seen[l / 4][l % 4] = flagged(0, mailbox_.flag);
    rounds_.wait_in_step([&] {
      HEDDLE_UNROLL
      for (int half = 0; half < 2 * kCount; ++half) {
        instr::load_relaxed_if<2>(first + half / 2 * step < runs_, seen[half / 2] + half % 2 * 2,
                                  lines[half / 2][half % 2]);
      }
      uint32_t stale = 0;
      HEDDLE_UNROLL
      for (int l = 0; l < 4 * kCount; ++l) stale |= flag_of(seen[l / 4][l % 4]) ^ mailbox_.flag;
      return stale == 0;
    });
    HEDDLE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      Eight received;
      HEDDLE_UNROLL
      for (int l = 0; l < 4; ++l) received.pairs[l] = static_cast<uint32_t>(seen[i][l]);
      values[i] = is_pair() ? add<T>(received, values[i]) : received;
    }
  }

 private:
  using Mailbox = ShortMailbox<1, abi::kSmallTeam>;
  using Unit = Mailbox::Unit;
  static constexpr uint32_t kRunUnits = 2 * kWarpSize;

  /// The first members own the runs in turn, a power of two of them. The others hear of each other through
  /// these, which send a sum only once they have heard from all.
  HEDDLE_DEVICE static int runs_of_owner(int members, int runs, int rank) {
    const uint32_t bits = instr::top_bit(members);
    return rank >> bits != 0 ? 0 : (runs - rank + (1 << bits) - 1) >> bits;
  }
  HEDDLE_DEVICE bool is_pair() const { return mailbox_.size == 2; }
  /// The member to which a run goes, and from which its sum or the other half of that comes.
  HEDDLE_DEVICE int partner_for(int run) const {
    return is_pair() ? 1 - mailbox_.rank : run & ((1 << instr::top_bit(mailbox_.size)) - 1);
  }
  /// Among its owner's runs. In the mailbox each is followed by a sum.
  HEDDLE_DEVICE int place_of(int run) const { return run >> instr::top_bit(mailbox_.size); }

  /// The first of the caller's two. Neighbouring lanes have neighbouring units, so that their stores fill
  /// whole sectors.
  HEDDLE_DEVICE static uint32_t unit_of(uint32_t place) { return place * kRunUnits + Warp::rank(); }

  const Rounds& rounds_;
  Mailbox mailbox_;
  int runs_;
};

}  // namespace heddle::detail
