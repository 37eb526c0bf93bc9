// The steps of a short kernel between buffers that the other members cannot reach. Piece by piece, a block
// copies what the others need to its symmetric scratch, meets them, and reads theirs.
#pragma once

#include "host/kernels/collectives/short_rounds.cuh"
#include "host/kernels/collectives/short_sums.cuh"

namespace heddle::host {

/// A piece of a local buffer, with a share for each member. In the scratch, shares lie `length` bytes apart.
struct Shares {
  const char* first;
  uint64_t stride;
  uint32_t length;
  uint32_t cut;    ///< `length` if they are slices of one message, and else 0
  uint32_t total;  ///< of that message, or else `length`

  HEDDLE_DEVICE static Shares blocks(const char* first, uint64_t stride, uint32_t length) {
    return {first, stride, length, 0, length};
  }
  HEDDLE_DEVICE static Shares slices(const char* first, uint32_t bytes, int members) {
    const uint32_t length = ((bytes / kPackBytes - 1) / members + 1) * kPackBytes;
    return {first, length, length, length, bytes};
  }
  HEDDLE_DEVICE bool has(int member, uint32_t at) const {
    return detail::all_of(at < length, member * cut + at < total);
  }
  HEDDLE_DEVICE const char* of(int member) const { return first + member * stride; }
};

/// Members may differ in whether their own buffers are aligned to packs. Those that are not have one slow
/// kernel for all sizes of team.
template <int kMost, bool kAligned>
class ScratchSteps {
 public:
  using Pack = detail::Pack<kPackBytes>;

  HEDDLE_DEVICE explicit ScratchSteps(const ShortCall& call)
      : rounds_(call), call_(call), scratch_(call.scratch + size_t{call.scratch_bytes} * blockIdx.x) {}

  HEDDLE_DEVICE char* scratch() const { return scratch_; }
  HEDDLE_DEVICE char* scratch_of(int member) const { return rounds_.short_mailbox().on(member, scratch_); }
  /// The members may go on reading one half while the next piece is copied to the other.
  HEDDLE_DEVICE void take_other_half() {
    scratch_ += second_half_ ? -int64_t{call_.scratch_bytes / 2} : call_.scratch_bytes / 2;
    second_half_ = !second_half_;
  }

  HEDDLE_DEVICE void meet(bool release) {
    FlatBlock::sync();  // puts every thread's accesses before the flags
    rounds_.next_round();
    rounds_.signal(release);
    if (!has_met_) rounds_.record_call();
    rounds_.await(true);
    FlatBlock::sync();  // hands what the first warp acquired to the others
    if (!has_met_) instr::admit_next_kernel();
    has_met_ = true;
  }
  HEDDLE_DEVICE void close() const { rounds_.close(); }

  /// Copies the others' shares to the scratch.
  HEDDLE_DEVICE void offer(const Shares& shares) const {
    for_packs(
        shares.length, [&](int member, uint32_t at) { return needs_copy(member) && shares.has(member, at); },
        [&](int member, uint32_t at) { return load_own(shares.of(member) + at); },
        [&](int member, uint32_t at, const Pack& pack) {
          store(scratch_ + (member * shares.length + at), pack);
        });
  }
  /// The same for one share that is for all.
  HEDDLE_DEVICE void offer_to_all(const char* share, uint32_t length) const {
    const Shares parts = Shares::slices(share, length, call_.size);
    for_packs(
        parts.length, [&](int member, uint32_t at) { return parts.has(member, at); },
        [&](int member, uint32_t at) { return load_own(parts.of(member) + at); },
        [&](int member, uint32_t at, const Pack& pack) {
          store(scratch_ + (member * parts.length + at), pack);
        });
  }

  /// Sums this member's share of all members' offers in rank order, and calls `take(at, sum)` for each pack.
  template <class T, class Take>
  HEDDLE_DEVICE void sum(const Shares& shares, Take take) const {
    const int me = call_.rank;
    HEDDLE_NO_UNROLL
    for (uint32_t first = threadIdx.x * kPackBytes; shares.has(me, first); first += kUnroll * step()) {
      Pack packs[kUnroll][kMost];
      HEDDLE_UNROLL
      for (int u = 0; u < kUnroll; ++u) {
        const uint32_t at = first + u * step();
        HEDDLE_UNROLL
        for (int member = 0; member < kMost; ++member) {
          packs[u][member] = minus_zeros<T>();
          if (detail::all_of(exists(member), shares.has(me, at)))
            packs[u][member] = load(offered(member, me * shares.length, shares.of(me)) + at);
        }
      }
      if (!detail::all_loaded(packs)) return;
      HEDDLE_UNROLL
      for (int u = 0; u < kUnroll; ++u) {
        if (u == 0 || shares.has(me, first + u * step())) take(first + u * step(), sum_of<T>(packs[u]));
      }
    }
  }

  /// Fills each member's share of `sink` from `place_of(member)` in its scratch, or from `own`.
  template <class PlaceOf>
  HEDDLE_DEVICE void gather(const Shares& sink, const char* own, PlaceOf place_of) const {
    for_packs(
        sink.length,
        [&](int member, uint32_t at) {
          return (own != nullptr || member != call_.rank) && sink.has(member, at);
        },
        [&](int member, uint32_t at) { return load(offered(member, place_of(member), own) + at); },
        [&](int member, uint32_t at, const Pack& pack) {
          store_own(const_cast<char*>(sink.of(member)) + at, pack);
        });
  }

  HEDDLE_DEVICE void store_to_all(uint32_t place, const Pack& pack) const {
    const auto team = rounds_.short_mailbox();
    team.for_members([&](int member, bool any) {
      if (any) store(team.on(member, scratch_ + place), pack);
    });
  }
  HEDDLE_DEVICE static void store(char* to, const Pack& pack) { detail::store_pack(to, 0, pack); }
  HEDDLE_DEVICE static void store_own(char* to, const Pack& pack) {
    if constexpr (kAligned) return store(to, pack);
    detail::store_pack(to, 0, instr::bit_cast<Bytes>(pack));
  }

 private:
  using Bytes = detail::Pack<kPackBytes, 1>;
  /// So that a thread has eight packs in flight.
  static constexpr int kUnroll = abi::kSmallTeam / kMost;
  static constexpr int kLeast = kAligned ? kLeastBeside<kMost> : 1;

  HEDDLE_DEVICE static uint32_t step() { return blockDim.x * kPackBytes; }
  HEDDLE_DEVICE bool exists(int member) const { return member < kLeast || member < call_.size; }
  HEDDLE_DEVICE bool needs_copy(int member) const { return !kAligned || member != call_.rank; }
  HEDDLE_DEVICE const char* offered(int member, uint32_t place, const char* own) const {
    return needs_copy(member) ? scratch_of(member) + place : own;
  }

  HEDDLE_DEVICE static Pack load(const char* from) { return detail::load_pack<Pack, Sum>(from, 0); }
  HEDDLE_DEVICE static Pack load_own(const char* from) {
    if constexpr (kAligned) return load(from);
    return instr::bit_cast<Pack>(detail::load_pack<Bytes, Sum>(from, 0));
  }

  /// Moves this thread's packs of every member's share, of those for which `has` holds.
  template <class Has, class Load, class Store>
  HEDDLE_DEVICE void for_packs(uint32_t length, Has has, Load load_one, Store store_one) const {
    constexpr int kAtOnce = kAligned ? kMost : 1;
    HEDDLE_NO_UNROLL
    for (uint32_t first = threadIdx.x * kPackBytes; first < length; first += kUnroll * step()) {
      HEDDLE_NO_UNROLL
      for (int base = 0; base < kMost; base += kAtOnce) {
        Pack packs[kUnroll * kAtOnce] = {};
        const auto for_each = [&](auto visit) {
          HEDDLE_UNROLL
          for (int i = 0; i < kUnroll * kAtOnce; ++i) {
            const int member = base + i % kAtOnce;
            const uint32_t at = first + i / kAtOnce * step();
            if (detail::all_of(exists(member), has(member, at))) visit(member, at, packs[i]);
          }
        };
        for_each([&](int member, uint32_t at, Pack& pack) { pack = load_one(member, at); });
        for_each(store_one);
      }
    }
  }

  ShortRounds<kMost, kLeast> rounds_;
  const ShortCall& call_;
  char* scratch_;
  bool second_half_ = false;
  bool has_met_ = false;
};

}  // namespace heddle::host
