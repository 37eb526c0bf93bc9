// Reductions through shared memory. The message is cut into tiles, and in each step, side by side:
//   the engine fetches the members' copies of the next tile into one stage,
//   the threads combine this tile's copies, in rank order, from the other stage into an output slot, and
//   the engine sends the last tile from the other output slot.
// Where a stage cannot hold a copy from every member, a tile takes several steps and is small enough for its
// running result to stay with the threads. Little but the combining depends on the type; `advance` does
// the rest.
#pragma once

#include <heddle/primitives/pack.cuh>
#include <heddle/routes/staged_link.cuh>

namespace heddle::detail::engine {

/// One reduction, written once to the header of the staging so that it takes no registers.
struct Reduction {
  char* dst;
  const char* src;
  uint64_t bytes;
  uint32_t tile_bytes;
  uint32_t unit_bytes;  ///< what a thread combines at once: 16 aligned bytes if `packed`, else an element
  Receivers receivers;  ///< none: `dst` is local
  int16_t copies;       ///< of each tile: one per member, or one if the switch combines them
  int16_t batch;        ///< copies per step
  bool packed;
  instr::Operand pull_type;  ///< `none`, unless the switch combines
  abi::Operator op;

  HEDDLE_DEVICE uint32_t slot_bytes() const { return round_up_16(tile_bytes) + 16; }
  /// A stage is `batch` slots, then 16 bytes into which a shifted unit may reach, then the output slot.
  HEDDLE_DEVICE uint32_t output_in_stage() const { return static_cast<uint32_t>(batch) * slot_bytes() + 16; }
  HEDDLE_DEVICE uint32_t stage(uint64_t index) const {
    return kStagingHeaderBytes + (index % 2 != 0 ? output_in_stage() + slot_bytes() : 0);
  }
  /// Packed tiles end where the source is aligned, so the first may be short.
  HEDDLE_DEVICE uint64_t start_of(uint64_t tile) const {
    const uint64_t at = tile == 0 ? 0 : tile * tile_bytes - (packed ? phase_of(src) : 0);
    return at < bytes ? at : bytes;
  }
  HEDDLE_DEVICE uint32_t length_of(uint64_t tile) const {
    return static_cast<uint32_t>(start_of(tile + 1) - start_of(tile));
  }
  /// Where in the staging a tile's result starts.
  HEDDLE_DEVICE uint32_t output_of(uint64_t tile) const {
    return stage(tile) + output_in_stage() + phase_of(dst + start_of(tile));
  }
};
static_assert(sizeof(fabric::Workspace) + sizeof(Reduction) <= kStagingHeaderBytes);

HEDDLE_DEVICE Reduction& reduction_in(char* staging) {
  return *reinterpret_cast<Reduction*>(staging + sizeof(fabric::Workspace));
}

/// A place in the sequence of steps.
struct Cursor {
  uint64_t tile;
  int16_t copy;  ///< the first of the step
  uint8_t stage;

  HEDDLE_DEVICE Cursor next(const Reduction& job) const {
    const bool last = copy + job.batch >= job.copies;
    return {tile + (last ? 1 : 0), static_cast<int16_t>(last ? 0 : copy + job.batch),
            static_cast<uint8_t>(stage ^ 1U)};
  }
};

/// What the threads combine in one step. Offsets are into the staging; no units means the end.
struct Step {
  uint32_t input;
  uint32_t output;
  uint32_t units;
  int16_t copies;
  bool starts;
  bool finishes;
};

/// What a kernel can leave to the switch. Narrow floats stay with the threads, since ptxas drops the fp32
/// accumulation of a pull.
enum class Pulls : uint8_t { nothing, bits, words, sums_of_words, sums_of_64_bits, sums_of_floats };

template <class T, class Op>
__host__ __device__ constexpr Pulls pulls_for() {
  if (!instr::kHasFabric || !is_builtin<Op>) return Pulls::nothing;
  // Heavy pulls would take a user's kernel to 200 registers. The stream kernels, whose operator is chosen as
  // they run, spill them, and a stack over 1 KiB makes the driver resize local memory at the launch. So they
  // then do without floats, minima and maxima, and always without those of 64 bits.
  if (instr::kPullsAreHeavy && (operator_of<Op> != abi::Operator::other || is_float<T>))
    return Pulls::nothing;
  if (type_of<T> == abi::Type::f32) return Pulls::sums_of_floats;
  if (!abi::is_integer(type_of<T>)) return Pulls::nothing;
  // The stream kernels combine bits as bytes.
  if (is_bitwise<Op> || sizeof(T) == 1) return Pulls::bits;
  if (sizeof(T) == 4) return instr::kPullsAreHeavy ? Pulls::sums_of_words : Pulls::words;
  return sizeof(T) == 8 ? Pulls::sums_of_64_bits : Pulls::nothing;
}

/// `none` if the threads are to combine.
HEDDLE_DEVICE instr::Operand pulled_as(Pulls pulls, Combination combination) {
  using instr::Operand;
  const Operand type = instr::fabric_operand(combination.type, combination.op);
  if (pulls == Pulls::bits && instr::is_bitwise(combination.op)) return Operand::b32;
  if (pulls == Pulls::words && (type == Operand::u32 || type == Operand::s32)) return type;
  const bool sums = pulls == Pulls::sums_of_words || pulls == Pulls::sums_of_64_bits ||
                    (pulls == Pulls::sums_of_floats && !state().deterministic);
  return sums && combination.op == abi::Operator::sum ? type : Operand::none;
}

template <Pulls kPulls>
HEDDLE_DEVICE void pull(const Reduction& job, void* shared, instr::FabricAddress from, uint32_t bytes,
                        uint64_t* barrier) {
#define HEDDLE_PULL(pulls, type, name)                                                              \
  if constexpr (kPulls == Pulls::pulls) {                                                           \
    if (job.pull_type == instr::Operand::type && job.op == abi::Operator::name)                     \
      instr::fabric_pullred<instr::Operand::type, abi::Operator::name, instr::PartialSum::element>( \
          shared, from, bytes, barrier);                                                            \
  }
  // clang-format off
  HEDDLE_PULL(bits, b32, bit_and) HEDDLE_PULL(bits, b32, bit_or) HEDDLE_PULL(bits, b32, bit_xor)
  HEDDLE_PULL(words, u32, sum) HEDDLE_PULL(words, u32, min) HEDDLE_PULL(words, u32, max)
  HEDDLE_PULL(words, s32, min) HEDDLE_PULL(words, s32, max) HEDDLE_PULL(sums_of_words, u32, sum)
  HEDDLE_PULL(sums_of_64_bits, u64, sum) HEDDLE_PULL(sums_of_floats, f32, sum)
  // clang-format on
#undef HEDDLE_PULL
}

/// Fetches whole aligned 16 bytes, so up to 15 on either side come along and are ignored.
template <Pulls kPulls, class Group>
HEDDLE_OUTLINE void fetch(Group group, Link link, Cursor at) {
  const Reduction& job = reduction_in(link.staging);
  const uint32_t length = job.length_of(at.tile);
  if (length == 0) return;
  const char* src = job.src + job.start_of(at.tile);
  const uint32_t bytes = round_up_16(phase_of(src) + length);
  src -= phase_of(src);
  char* stage = link.staging + job.stage(at.stage);
  if constexpr (kPulls != Pulls::nothing && Group::scope != abi::Scope::thread) {
    if (job.pull_type != instr::Operand::none) {
      // A warp's pull is a loop of loads that it waits for, so the whole warps share the rows.
      constexpr uint32_t kRow = kWarpSize * 16;
      const uint32_t share = ((bytes - 1) / kRow / (group.size() / kWarpSize) + 1) * kRow;
      const uint32_t first = group.rank() / kWarpSize * share;
      if (first >= bytes) return;
      const uint32_t own = length_within(first, share, bytes);
      if (group.rank() % kWarpSize == 0) instr::mbarrier_expect(&link.space()->barrier, own);
      instr::fence_async_shared();  // the threads have read the stage before the engine writes it
      Warp::sync();
      return pull<kPulls>(job, stage + first, multicast_port_of(link.team).address(src + first), own,
                          &link.space()->barrier);
    }
  }
  // The last threads fetch, since the first ones send.
  HEDDLE_NO_UNROLL
  for (int i = static_cast<int>(group.size() - 1 - group.rank()); i < job.batch && at.copy + i < job.copies;
       i += static_cast<int>(group.size())) {
    instr::fence_async_shared();  // as above
    issue_get(link.tracker(), stage + static_cast<uint32_t>(i) * job.slot_bytes(), link.port(at.copy + i),
              src, bytes);
  }
}

template <class Group>
HEDDLE_OUTLINE void deliver(Group group, Link link, uint64_t tile) {
  const Reduction& job = reduction_in(link.staging);
  char* dst = job.dst + job.start_of(tile);
  const char* staged = link.staging + job.output_of(tile);
  const uint32_t length = job.length_of(tile);
  if (job.receivers.count != 0) return send(group, link, job.receivers, dst, staged, length);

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

/// Where a reduction stands. Taken by reference, so that it waits on the stack while transfers are issued.
struct Progress {
  Link link;
  Cursor at;

  HEDDLE_DEVICE const Reduction& job() const { return reduction_in(link.staging); }
};

/// Waits for the data of the next step, sets the transfers around it going, and describes it.
template <Pulls kPulls, class Group>
HEDDLE_OUTLINE Step advance(Group group, Progress& progress) {
  settle(group, progress.link,
         false);  // this stage is full; the other, and this tile's output slot, have been read
  fetch<kPulls>(group, progress.link, progress.at.next(progress.job()));
  if (progress.at.copy == 0 && progress.at.tile != 0) deliver(group, progress.link, progress.at.tile - 1);

  const Reduction& job = progress.job();
  const Cursor at = progress.at;
  const uint32_t length = job.length_of(at.tile);
  if (length == 0) {
    finish(group, progress.link);
    return {};
  }
  progress.at = at.next(job);
  const uint32_t phase = phase_of(job.src + job.start_of(at.tile));
  const bool finishes = at.copy + job.batch >= job.copies;
  return {job.stage(at.stage) + (job.packed ? 0 : phase),
          job.output_of(at.tile) - (job.packed ? phase : 0),
          job.packed ? (phase + length + 15) / 16 : length / job.unit_bytes,
          static_cast<int16_t>((finishes ? job.copies : at.copy + job.batch) - at.copy),
          at.copy == 0,
          finishes};
}

/// Chooses the tile and the batch, and starts the first fetch.
template <Pulls kPulls, class Group>
HEDDLE_OUTLINE void start_reduction(Group group, Link link, Reduction job) {
  const uint32_t unit = job.unit_bytes;
  const uint32_t least = kStagingHeaderBytes + 4 * round_up_16(unit) + 96;  // one copy of one unit per stage
  claim(group, link, least);
  if (group.rank() == 0) {
    if (group.size() < kWarpSize) job.pull_type = instr::Operand::none;
    job.copies = static_cast<int16_t>(job.pull_type != instr::Operand::none ? 1 : link.team.size());
    const uint32_t for_slots = link.data_bytes() / 2 - 16;
    const auto tile_for = [&](uint32_t batch) {
      const uint32_t slot = for_slots / (batch + 1) / 16 * 16;
      return slot < 16 ? 0 : (slot - 16) / unit * unit;
    };
    // Transfers of a few units each are not worth having all members at once.
    const uint32_t few_units = unit * (group.size() < 8 ? group.size() : 8);
    const uint32_t small_tile = few_units < tile_for(1) ? few_units : tile_for(1);
    const uint32_t tile_for_all = tile_for(static_cast<uint32_t>(job.copies));
    job.tile_bytes = tile_for_all < small_tile ? small_tile : tile_for_all;
    job.batch =
        tile_for_all < small_tile ? static_cast<int16_t>(for_slots / job.slot_bytes() - 1) : job.copies;
    reduction_in(link.staging) = job;
  }
  open_workspace(group, link.space());
  fetch<kPulls>(group, link, Cursor{});
}

/// `to` lies in shared memory, at any alignment.
HEDDLE_OUTLINE void store_shifted(char* to, instr::Word16 word) {
  HEDDLE_UNROLL
  for (int i = 0; i < 16; ++i) to[i] = static_cast<char>((i < 8 ? word.low : word.high) >> (i % 8 * 8));
}

/// `total` is a thread's one unit between two steps of a tile.
template <class Unit, bool kPacked, class Group, class Total, class Op>
HEDDLE_DEVICE void combine(Group group, char* staging, const Step& step, Total& total, Op& op) {
  const uint32_t slot_bytes = reduction_in(staging).slot_bytes();
  HEDDLE_NO_UNROLL
  for (uint32_t at = group.rank() * sizeof(Unit); at < step.units * sizeof(Unit);
       at += group.size() * sizeof(Unit)) {
    const auto copy = [&](uint32_t i) {
      return *reinterpret_cast<const Unit*>(staging + (step.input + at + i * slot_bytes));
    };
    if (step.starts) total.start(copy(0));
    HEDDLE_NO_UNROLL
    for (uint32_t i = step.starts ? 1 : 0; i < static_cast<uint32_t>(step.copies); ++i)
      total.add(op, copy(i));

    char* output = staging + (step.output + at);
    if (!step.finishes) continue;
    if (!kPacked || step.output % 16 == 0) {
      *reinterpret_cast<Unit*>(output) = total.result();
    } else if constexpr (kPacked) {
      store_shifted(output, total.result().words[0]);
    }
  }
}

/// `job` gives the buffers and the receivers; `on_switch` whether the team has a multicast endpoint.
template <class T, class Group, class Op>
HEDDLE_OUTLINE void staged_reduce(Group group, Link link, Reduction job, bool on_switch, Op op) {
  // A pack has neighbours of the message at its ends, which a user's functor must not see.
  constexpr bool kPacked = is_builtin<Op> && type_of<T> != abi::Type::other;
  using Unit = meta::conditional_t<kPacked, Pack<16>, ElementPack<T>>;
  using Total = Accumulator<T, Op, Unit>;
  const Combination combination = combination_of(reinterpret_cast<const T*>(job.src), op);
  constexpr Pulls kPulls = pulls_for<T, Op>();
  job.unit_bytes = sizeof(Unit);
  job.packed = kPacked;
  job.pull_type = on_switch ? pulled_as(kPulls, combination) : instr::Operand::none;
  job.op = combination.op;

  Progress progress{link, {}};
  start_reduction<kPulls>(group, link, job);
  Total carry{};
  HEDDLE_NO_UNROLL
  for (Step step = advance<kPulls>(group, progress); step.units != 0;
       step = advance<kPulls>(group, progress)) {
    combine<Unit, kPacked>(group, instr::as_shared(progress.link.staging), step, carry, op);
  }
}

}  // namespace heddle::detail::engine
