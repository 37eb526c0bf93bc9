// Reductions through shared memory. The message is cut into tiles, and in each step, side by side:
//   the engine fetches the members' copies for the next step into the other stage,
//   the threads combine this stage's copies, in rank order, and
//   the engine sends the last tile from the output slot.
// Where a stage cannot hold a copy from every member, a tile takes several steps and is small enough for its
// running result to stay with the threads. A step is far shorter than a fetch, so each stage has an mbarrier
// of its own, and both are mostly in flight. The last warp fetches, and in a wide group does nothing
// else.
#pragma once

#include <heddle/primitives/pack.cuh>
#include <heddle/routes/staged_pull.cuh>

namespace heddle::detail::engine {

/// Each step has a fixed cost, so longer steps gain more than a third stage would.
inline constexpr uint32_t kStages = 2;

/// A part of the message. Past the end, its length is 0.
struct Stretch {
  uint64_t start;
  uint32_t length;
};

/// One reduction, written once to the staging so that it takes no registers.
struct Reduction {
  char* dst;
  const char* src;
  uint64_t bytes;
  uint16_t tile_bytes;
  uint16_t slot_bytes;
  Receivers receivers;  ///< none: `dst` is local
  int16_t copies;       ///< of each tile: one per member, or one if the switch combines them
  int16_t batch;        ///< copies per step
  uint16_t output;      ///< where the first slot starts in the staging

  HEDDLE_DEVICE Stretch tile_at(uint64_t start, uint32_t shorter_by = 0) const {
    return {start, static_cast<uint32_t>(least(bytes - start, uint64_t{tile_bytes - shorter_by}))};
  }
};

/// How the staging starts. The output slot follows, and then the stages, of `batch` slots each.
struct ReductionHead {
  fabric::Workspace sends;
  uint64_t fetched[kStages];  ///< an mbarrier for each stage
  Reduction job;
  char before_output[16];  ///< a shifted unit may reach here
};
static_assert(sizeof(ReductionHead) + (kStages + 1) * 32 <= kLeastStagingBytes);

HEDDLE_DEVICE ReductionHead& head_of(char* staging) {
  return *reinterpret_cast<ReductionHead*>(instr::as_shared(staging));
}

/// Tiles are as long as the threads or the staging allow, since the engine is slow on short transfers. It is
/// also a third slower from a slot that is not aligned to 128 bytes. A thread combines `unit` bytes at once.
template <class Group>
HEDDLE_DEVICE void choose_tiles(Group group, Reduction& job, const Link& link, uint32_t unit) {
  constexpr uint32_t kLongestSlot = 0xffff;  // its size has 16 bits
  const uint32_t last_warp = (group.size() - 1) % kWarpSize + 1;
  const uint32_t threads = group.size() - (group.size() > 2 * kWarpSize ? last_warp : 0);  // that combine
  const uint32_t copies = job.copies;
  const uint32_t most_batch = Group::scope == abi::Scope::thread ? copies : least(copies, last_warp);
  const uint32_t grain = link.bytes >= 64 * (128 + unit) ? 128 : 16;
  const auto round_up = [&](uint32_t bytes) { return (bytes + grain - 1) & (0 - grain); };
  const auto base = static_cast<uint32_t>(number_of(link.staging));
  job.output = static_cast<uint16_t>(round_up(base + sizeof(ReductionHead)) - base);
  const uint32_t for_slots = link.bytes - job.output;
  const auto tile_for = [&](uint32_t batch) {
    const uint32_t slot = least(for_slots / (kStages * batch + 1), kLongestSlot) & (0 - grain);
    return slot < 16 ? 0 : ((slot - 16) & (0 - grain)) / unit * unit;
  };
  const uint64_t spanned = phase_of(job.src) + job.bytes;
  const uint32_t units = spanned < threads * unit ? (static_cast<uint32_t>(spanned) - 1) / unit + 1 : threads;
  const uint32_t in_one_step = most_batch == copies ? tile_for(copies) : 0;
  // With two copies a step, the output slot leaves more of the staging to what is in flight.
  const uint32_t in_steps = tile_for(2) != 0 ? tile_for(2) : tile_for(1);
  job.tile_bytes = static_cast<uint16_t>(greatest(least(units * unit, in_steps), in_one_step));
  job.slot_bytes = static_cast<uint16_t>(round_up(job.tile_bytes + 16U));
  job.batch = static_cast<int16_t>(least((for_slots / job.slot_bytes - 1) / kStages, most_batch));
}

/// What is being fetched: whole aligned 16 bytes, so up to 15 on either side of a tile come along and are
/// ignored.
struct Fetch {
  const char* src;
  uint32_t bytes;  ///< 0 past the end
  int copy;        ///< the next

  HEDDLE_DEVICE static Fetch of(const Reduction& job, Stretch tile) {
    const uint32_t phase = phase_of(job.src + tile.start);
    return {job.src + tile.start - phase, tile.length == 0 ? 0 : round_up_16(phase + tile.length), 0};
  }
};

/// Passes on the output slot, which is aligned like its destination.
template <class Group>
HEDDLE_OUTLINE void deliver(Group group, Link link, uint64_t start, uint32_t length) {
  const Reduction& job = head_of(link.staging).job;
  char* const dst = job.dst + start;
  const char* const staged = instr::as_shared(link.staging) + job.output + phase_of(dst);
  if (job.receivers.count != 0) {
    send(group, link, job.receivers, dst, staged, length);
    return submit_operations();
  }
  const uint32_t head = (16 - phase_of(dst)) % 16 < length ? (16 - phase_of(dst)) % 16 : length;
  const uint32_t body = (length - head) / 16 * 16;
  HEDDLE_NO_UNROLL
  for (uint32_t at = head + group.rank() * 16; at < head + body; at += group.size() * 16) {
    instr::store(reinterpret_cast<instr::Word16*>(dst + at),
                 *reinterpret_cast<const instr::Word16*>(staged + at));
  }
  HEDDLE_NO_UNROLL
  for (uint32_t i = group.rank(); i < length - body; i += group.size()) {
    const uint32_t at = i < head ? i : i + body;
    instr::store(dst + at, staged[at]);
  }
}

/// A thread's part in that. The engine idles until a tile is sent, so the usual case is worked out ahead:
/// whole packs, and a thread for each receiver. Those threads spread their writes over the next tile's first
/// steps, or that tile's fetches would wait behind them all.
template <class Group>
class Sender {
 public:
  HEDDLE_DEVICE Sender(Group group, const Link& link, Receivers to)
      : group_(group),
        link_(link),
        has_thread_for_each_(to.count != 0 && to.writes() <= group.size()),
        sends_(first_turn(group) < to.writes()),
        port_(port_in_turn(link, to, sends_ ? first_turn(group) : 0)),
        turn_(job().copies) {
    // In the last step but one the slot must be read, since the last writes it again.
    const uint32_t steps = (job().copies - 1) / job().batch;
    if (sends_) turn_ -= static_cast<int>(first_turn(group) * steps / to.writes()) * job().batch;
  }

  /// The group has synced since it wrote `staged`.
  HEDDLE_DEVICE void pass_on(Stretch tile, const char* staged) {
    if (!all_of(has_thread_for_each_, phase_of(staged) == 0, tile.length % 16 == 0))
      return deliver(group_, link_, tile.start, tile.length);
    if (!sends_) return;
    const uint64_t end = tile.start + tile.length;
    unsent_ = tile.length;
    send_in_turn(end, end == job().bytes ? turn_ : job().copies);
  }
  /// Before a step of the tile that begins at `start`, which has `copies_left` to combine.
  HEDDLE_DEVICE void send_in_turn(uint64_t start, int copies_left) {
    if (!all_of(unsent_ != 0, copies_left == turn_)) return;
    instr::fence_async_shared();  // the threads' writes to the slot before the engine reads it
    issue_write(link_.tracker(), Overwrite{}, port_, job().dst + (start - unsent_),
                instr::as_shared(link_.staging) + job().output, unsent_);
    submit_operations();
    unsent_ = 0;
  }

 private:
  HEDDLE_DEVICE const Reduction& job() const { return head_of(link_.staging).job; }

  Group group_;
  const Link& link_;
  bool has_thread_for_each_;
  bool sends_;
  Port port_;
  int turn_;             ///< the copies that are left when this thread writes
  uint32_t unsent_ = 0;  ///< bytes of the tile before
};

/// Until the output slot has been read. The bulk engine's writes need no mbarrier.
template <class Group>
HEDDLE_DEVICE void await_sends(Group group, const Link& link) {
  if (link.is_fabric()) return settle(group, link, false);
  instr::bulk_wait_reads();
  group.sync();  // every sender has waited before any thread writes the slot
}

HEDDLE_DEVICE void await_stage(const Link& link, uint64_t* barrier, uint32_t parity) {
  // The instruction itself waits for a while, which mostly spares the call.
  const instr::Phase phase = instr::mbarrier_try_wait(barrier, parity);
  if (HEDDLE_UNLIKELY(!phase.done || phase.failed)) require_success(link, await_phase(barrier, parity));
}

/// `to` lies in shared memory, at any alignment.
HEDDLE_OUTLINE void store_shifted(char* to, instr::Word16 word) {
  HEDDLE_UNROLL
  for (int i = 0; i < 16; ++i) to[i] = static_cast<char>((i < 8 ? word.low : word.high) >> (i % 8 * 8));
}

template <bool kPacked, class Unit>
HEDDLE_DEVICE void store_unit(char* to, const Unit& unit) {
  if constexpr (kPacked) {
    if (HEDDLE_UNLIKELY(phase_of(to) != 0)) return store_shifted(to, unit.words[0]);
  }
  *reinterpret_cast<Unit*>(to) = unit;
}

/// Readies the staging for `job`.
template <class Group>
HEDDLE_OUTLINE void start_reduction(Group group, Link link, Reduction job, uint32_t unit) {
  claim(group, link, sizeof(ReductionHead) + (kStages + 1) * (round_up_16(unit) + 16));
  if (group.rank() == 0) {
    choose_tiles(group, job, link, unit);
    head_of(link.staging).job = job;
    for (uint32_t i = 0; i < kStages; ++i) instr::mbarrier_init(&head_of(link.staging).fetched[i]);
  }
  open_workspace(group, link.space());
}

template <class Group>
HEDDLE_OUTLINE void finish_reduction(Group group, Link link) {
  if (group.rank() == 0) {
    for (uint32_t i = 0; i < kStages; ++i) instr::mbarrier_invalidate(&head_of(link.staging).fetched[i]);
  }
  finish(group, link);
}

/// A thread's way round the stages. The fetching warp's instructions set the pace, so what they need is kept
/// in registers.
template <Pulls kPulls, class Group>
class Stages {
 public:
  HEDDLE_DEVICE Stages(Group group, const Link& link, Pulled pulled, Stretch first)
      : group_(group),
        link_(link),
        staging_(instr::as_shared(link.staging)),
        pulled_(pulled),
        copies_(job().copies),
        batch_(job().batch),
        slot_bytes_(job().slot_bytes),
        lane_(static_cast<int>(group.rank() - (group.size() - 1) / kWarpSize * kWarpSize)),
        slots_(job().output + slot_bytes_),
        fetch_(Fetch::of(job(), first)),
        fetched_end_(first.start + first.length),
        next_pe_(pe_of(lane_)) {
    HEDDLE_NO_UNROLL
    for (uint32_t stage = 0; stage < kStages; ++stage) refill();
    parity_ = 0;
  }

  HEDDLE_DEVICE int copies() const { return copies_; }
  HEDDLE_DEVICE int batch() const { return batch_; }
  HEDDLE_DEVICE void await() const { await_stage(link_, barrier(), parity_); }
  HEDDLE_DEVICE char* slot(uint32_t i) const { return staging_ + (slots_ + i * slot_bytes_); }

  /// The group has synced since it read the stage. Moves on to the next.
  HEDDLE_DEVICE void refill() {
    if (all_of(any_of(lane_ >= 0, pulls()), fetch_.bytes != 0)) {
      if constexpr (kPulls != Pulls::nothing) {
        if (pulls())
          pull_tile<kPulls>(group_, link_.team, pulled_, fetch_.src, fetch_.bytes, slot(0), barrier());
      }
      if (!pulls()) fetch_copies();
      fetch_.copy += batch_;
      if (fetch_.copy >= copies_) {
        const Stretch next = job().tile_at(fetched_end_);
        fetch_ = Fetch::of(job(), next);
        fetched_end_ += next.length;
      }
      next_pe_ = pe_of(lane_);
    }
    const uint32_t stage_bytes = batch_ * slot_bytes_;
    slots_ += stage_bytes;
    if (++stage_ != kStages) return;
    stage_ = 0;
    parity_ ^= 1;
    slots_ -= kStages * stage_bytes;
  }

 private:
  HEDDLE_DEVICE ReductionHead& head() const { return *reinterpret_cast<ReductionHead*>(staging_); }
  HEDDLE_DEVICE const Reduction& job() const { return head().job; }
  HEDDLE_DEVICE uint64_t* barrier() const { return &head().fetched[stage_]; }
  HEDDLE_DEVICE bool pulls() const {
    return kPulls != Pulls::nothing && pulled_.type != instr::Operand::none;
  }

  /// Of copy `i` in the next stage, or any member's if there is no such copy.
  HEDDLE_DEVICE int pe_of(int i) const {
    return link_.team.pe(greatest(least(fetch_.copy + i, copies_ - 1), 0));
  }

  /// By the group's last warp, with a lane for each copy.
  HEDDLE_DEVICE void fetch_copies() const {
    const int copies = least(batch_, copies_ - fetch_.copy);
    if constexpr (Group::scope == abi::Scope::thread) {
      HEDDLE_NO_UNROLL
      for (int i = 0; i < copies; ++i) fetch_copy(i, pe_of(i));
    } else {
      if (lane_ < copies) fetch_copy(lane_, next_pe_);
      if constexpr (instr::kHasFabric) Warp::sync();  // all have submitted before the phase can end
    }
    if (lane_ == 0) instr::mbarrier_arrive(barrier(), copies * fetch_.bytes);
  }
  HEDDLE_DEVICE void fetch_copy(int i, int pe) const {
    instr::fence_async_shared();  // the threads have read the stage before the engine writes it
    get_on(barrier(), slot(i), port_of(pe, link_.by_endpoint), fetch_.src, fetch_.bytes);
    submit_fabric_operations();
  }

  Group group_;
  const Link& link_;
  char* staging_;
  Pulled pulled_;
  int copies_;
  int batch_;
  uint32_t slot_bytes_;
  int lane_;  ///< in the last warp; negative in the others
  uint32_t stage_ = 0;
  uint32_t parity_ = 0;
  uint32_t slots_;  ///< where those of the stage start in the staging
  Fetch fetch_;
  uint64_t fetched_end_;  ///< of its tile
  int next_pe_;           ///< this lane's, found ahead, since a stage lies idle until its fetch is issued
};

/// `given` has the buffers and the receivers; `on_switch` tells whether the team has a multicast endpoint.
template <class T, class Group, class Op>
HEDDLE_OUTLINE void staged_reduce(Group group, Link link, Reduction given, bool on_switch, Op op) {
  // A pack has neighbours of the message at its ends, which a user's functor must not see.
  constexpr bool kPacked = is_builtin<Op> && type_of<T> != abi::Type::other;
  using Unit = meta::conditional_t<kPacked, Pack<16>, ElementPack<T>>;
  constexpr Pulls kPulls = Group::scope == abi::Scope::thread ? Pulls::nothing : pulls_for<T, Op>();
  const Combination combination = combination_of(reinterpret_cast<const T*>(given.src), op);
  const bool may_pull = on_switch && group.size() >= kWarpSize;
  const Pulled pulled{may_pull ? pulled_as(kPulls, combination) : instr::Operand::none, combination.op};
  given.copies = static_cast<int16_t>(pulled.type != instr::Operand::none ? 1 : link.team.size());
  start_reduction(group, link, given, sizeof(Unit));

  const Reduction& job = head_of(link.staging).job;
  // Packed tiles end where the source is aligned, so the first may be short.
  Stretch tile = job.tile_at(0, kPacked ? phase_of(job.src) : 0);
  Stages<kPulls, Group> stages(group, link, pulled, tile);
  const uint32_t own = group.rank() * sizeof(Unit);
  // Beside the fabric's code, a warp lacks the registers to work ahead. Around a heavy pull, they would take
  // a stream kernel's stack over 1 KiB.
  constexpr bool kWorksAhead = !instr::kHasFabric || (Group::scope > abi::Scope::warp &&
                                                      !(instr::kPullsAreHeavy && kPulls != Pulls::nothing));
  Sender<Group> sender(group, link, kWorksAhead ? job.receivers : Receivers{0, 0, false});
  HEDDLE_NO_UNROLL
  for (; tile.length != 0; tile = job.tile_at(tile.start + tile.length)) {
    const uint32_t phase = phase_of(job.src + tile.start);
    const uint32_t before = kPacked ? phase : 0;
    const uint32_t end = before + tile.length;
    Accumulator<T, Op, Unit> total{};
    // Adds a stage's copies of the unit `at`.
    const auto combine = [&](uint32_t at, bool starts, int copies) {
      const auto copy = [&](int i) {
        return *reinterpret_cast<const Unit*>(stages.slot(i) + (at + phase - before));
      };
      if (starts) total.start(copy(0));
      if (!starts) total.add(op, copy(0));
      if (copies > 1) total.add(op, copy(1));  // apart from the loop, so that two loads are in flight
      HEDDLE_NO_UNROLL
      for (int i = 2; i < copies; ++i) total.add(op, copy(i));
    };
    // Where a tile has steps before its last, a thread has one unit at most.
    int left = stages.copies();
    HEDDLE_NO_UNROLL
    for (; left > stages.batch(); left -= stages.batch()) {
      if (own < end) {
        stages.await();
        combine(own, left == stages.copies(), stages.batch());
      }
      if (left <= 2 * stages.batch()) instr::bulk_wait_reads();  // which spares `await_sends` and its sync
      group.sync();  // the stage is read before it is filled again
      stages.refill();
      sender.send_in_turn(tile.start, left - stages.batch());
    }
    if (tile.start != 0 && (left == stages.copies() || link.is_fabric())) await_sends(group, link);
    if (own < end) stages.await();
    char* const output =
        instr::as_shared(link.staging) + (job.output + phase_of(job.dst + tile.start) - before);
    HEDDLE_NO_UNROLL
    for (uint32_t at = own; at < end; at += group.size() * sizeof(Unit)) {
      combine(at, left == stages.copies(), left);
      store_unit<kPacked>(output + at, total.result());
    }
    group.sync();  // the same, and the output is written before it is sent
    stages.refill();
    sender.pass_on(tile, output + before);
  }
  finish_reduction(group, link);
}

}  // namespace heddle::detail::engine
