// The sum of one row over a small team, in one round of the mailbox. A warp sends each of its runs from
// registers and gets the run's sum back in registers, so nothing is staged and no warp waits for another.
//   A pair swaps its runs, and both members add. A lone member swaps with itself.
//   A larger team sends each run to one member, which sums it and sends the result to all.
#pragma once

#include <heddle/channel/rounds.cuh>
#include <heddle/fused/eights.cuh>

namespace heddle::detail {

template <class T, class Rounds>
class RowShots {
 public:
  /// Equal on all members.
  HEDDLE_DEVICE static bool serve(const Members& members, int runs) {
    const int places = members.size() <= 2 ? runs : 2 * runs_of_owner(members.size(), runs, 0);
    return all_of(members.has(abi::kSmall), 2 * places * kHalfLines <= lines_of(members));
  }

  /// In the round that has begun.
  HEDDLE_DEVICE RowShots(const Rounds& rounds, int runs)
      : rounds_(rounds),
        mailbox_(rounds.short_mailbox()),
        own_lines_(mailbox_.lines_from(0, Warp::rank())),
        runs_(runs) {}

  /// Sends nothing past the row's end.
  HEDDLE_DEVICE void send(int run, const Eight& own) const {
    Line* const to = mailbox_.on(partner_for(run), lines_at(mailbox_.rank, place_of(run)));
    mailbox_.send_to(to, element_of<Unit>(own, 0), run < runs_);
    mailbox_.send_to(to + half_step(), element_of<Unit>(own, 1), run < runs_);
  }

  /// Between the sends and the receives. Half a run is a warp's at once, so that more warps share the work.
  HEDDLE_DEVICE void sum_own_runs() const {
    const int runs = swaps() ? 0 : runs_of_owner(mailbox_.size, runs_, mailbox_.rank);
    HEDDLE_NO_UNROLL
    for (const uint32_t turn : Turns(Block::rank() / kWarpSize, Block::size() / kWarpSize, 2 * runs)) {
      if (swaps()) __builtin_unreachable();  // which spares two branches
      const uint32_t unit = (2 * turn - turn % 2) * kWarpSize + Warp::rank();
      const uint32_t sum_unit = unit + 2 * kWarpSize;
      // Worked out before the wait, since all that follows it adds to the latency.
      Line* const on_first = instr::as_base(mailbox_.on(0, mailbox_.lines_from(mailbox_.rank, sum_unit)));
      Unit values[abi::kSmallTeam];
      mailbox_.receive_all(rounds_, values, unit, true);
      Accumulator<T, Sum, Unit> total;
      Sum sum;
      mailbox_.for_members([&](int member, bool exists) {
        if (member == 0) total.start(values[0]);
        if (member != 0 && exists) total.add(sum, values[member]);
      });
      const Unit result = total.result();
      mailbox_.for_members([&](int member, bool exists) {
        mailbox_.send_to(instr::add_to_upper_half(on_first, member * mailbox_.peer_step), result,
                         all_of(exists, !mailbox_.multicasts()));
      });
      if (mailbox_.multicasts()) mailbox_.multicast(sum_unit, result, true);
    }
  }

  /// Turns what was sent of some runs into their sums, in one wait. They lie `step` apart from `first` on.
  /// Those past the row's end gain nothing.
  template <int kCount>
  HEDDLE_DEVICE void receive(Eight (&values)[kCount], int first, int step) const {
    const Line* from[2 * kCount];
    HEDDLE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const int run = first + i * step;
      from[2 * i] = lines_at(partner_for(run), place_of(run) + (swaps() ? 0 : 1));
      from[2 * i + 1] = from[2 * i] + half_step();
    }
    Unit halves[2 * kCount];
    mailbox_.receive_at(
        rounds_, halves, [&](int half) { return from[half]; },
        [&](int half) { return first + half / 2 * step < runs_; }, true);
    HEDDLE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const Unit both[] = {halves[2 * i], halves[2 * i + 1]};
      const auto received = instr::bit_cast<Eight>(both);
      values[i] = mailbox_.size == 2 ? add<T>(received, values[i]) : received;
    }
  }

 private:
  using Mailbox = ShortMailbox<1, abi::kSmallTeam>;
  using Unit = Mailbox::Unit;
  /// A run's place in the mailbox has two halves, and a lane has a unit in each. So the stores of
  /// neighbouring lanes fill whole sectors.
  static constexpr uint32_t kHalfLines = kWarpSize * kLinesOf<Unit>;

  /// The first members own the runs in turn, a power of two of them. The others hear of each other through
  /// these, which send a sum only once they have heard from all.
  HEDDLE_DEVICE static int runs_of_owner(int members, int runs, int rank) {
    const uint32_t bits = instr::top_bit(members);
    return rank >> bits != 0 ? 0 : (runs - rank + (1 << bits) - 1) >> bits;
  }
  HEDDLE_DEVICE bool swaps() const { return mailbox_.size <= 2; }
  /// The member to which a run goes, and from which its sum or the other half of that comes.
  HEDDLE_DEVICE int partner_for(int run) const {
    return swaps() ? mailbox_.size - 1 - mailbox_.rank : run & ((1 << instr::top_bit(mailbox_.size)) - 1);
  }
  /// In that member's mailbox. An owner sends the sum to the next place.
  HEDDLE_DEVICE int place_of(int run) const {
    return swaps() ? run : 2 * (run >> instr::top_bit(mailbox_.size));
  }

  HEDDLE_DEVICE uint32_t half_step() const { return kHalfLines * mailbox_.size; }
  /// The caller's in the first half.
  HEDDLE_DEVICE Line* lines_at(int sender, int place) const {
    return own_lines_ + (2 * place * half_step() + sender * kCellLines);
  }

  const Rounds& rounds_;
  Mailbox mailbox_;
  Line* own_lines_;
  int runs_;
};

}  // namespace heddle::detail
