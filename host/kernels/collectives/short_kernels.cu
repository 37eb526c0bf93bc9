#define HEDDLE_STATE_BY_ARGUMENT

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <heddle/algorithms/short_shot.cuh>

#include "host/kernels/collectives/short_rounds.cuh"
#include "runtime/cuda/occupancy.hpp"

namespace heddle::host {
namespace {

using abi::Kind;
using detail::NoOperator;
using Pack = detail::Pack<16>;

#define HEDDLE_SHORT_KERNEL __global__ void __launch_bounds__(runtime::kStreamThreads, 2)

template <Kind kKind, class T, class Op, int kMost>
HEDDLE_SHORT_KERNEL shot_kernel(const __grid_constant__ ShortCall call) {
  const uint32_t first = blockIdx.x * call.part_bytes;
  const auto bytes = static_cast<uint32_t>(call.bytes);
  detail::Collective<kKind, T, T*, const T*, Op> c{reinterpret_cast<T*>(call.dst + first),
                                                   reinterpret_cast<const T*>(call.src + first),
                                                   bytes / sizeof(T),
                                                   {},
                                                   call.call.pe,
                                                   {}};
  ShortRounds<kMost> rounds(call);
  // The source goes into L1 while the epoch is on its way, and not after.
  const uint32_t length = detail::least(call.part_bytes, bytes - first);
  uint32_t loaded = 0;
  HEDDLE_UNROLL
  for (int member = 0; member < (detail::kHas<kKind, detail::Row::kSrcPerMember> ? kMost : 1); ++member) {
    const bool sends = kKind == Kind::broadcast ? call.rank == c.root : member < call.size;
    const char* const word = call.src + (first + member * bytes + threadIdx.x * 8);
    loaded |= instr::load_if(detail::all_of(sends, threadIdx.x * 8 < length),
                             reinterpret_cast<const uint32_t*>(word));
  }
  rounds.next_round();
  detail::ShortShot::run(rounds, c, instr::only_after(loaded, length) / sizeof(T));
  rounds.close();
}

template <class T>
HEDDLE_DEVICE Pack minus_zeros() {
  constexpr uint32_t kSigns = sizeof(T) == 4 ? 0x80000000 : 0x80008000;
  const uint32_t words[] = {kSigns, kSigns, kSigns, kSigns};
  return instr::bit_cast<Pack>(words);
}

/// True. To save registers, ptxas would otherwise add some packs before it loads the rest, and wait twice.
template <int kCount>
HEDDLE_DEVICE bool all_loaded(const Pack (&packs)[kCount]) {
  return instr::only_after(detail::word_of_each(packs), 1) != 0;
}

/// Pull and direct. Calls `move(team, at, step)` for this thread's places among the call's bytes. The whole
/// grid sweeps them from one end to the other, `kUnroll` steps at a time, which keeps to few pages of memory
/// at once.
template <int kMost, int kUnroll, class Move>
HEDDLE_DEVICE void move_between_meetings(const ShortCall& call, Move move) {
  ShortRounds<kMost> rounds(call);
  rounds.next_round();
  rounds.signal(false);  // the end of the kernels before has made their writes visible
  rounds.record_call();
  rounds.await(true);
  FlatBlock::sync();  // hands what the first warp acquired to the others
  instr::admit_next_kernel();

  const uint32_t step = gridDim.x * blockDim.x * uint32_t{sizeof(Pack)};
  HEDDLE_NO_UNROLL
  for (uint64_t at = (blockIdx.x * blockDim.x + threadIdx.x) * uint32_t{sizeof(Pack)}; at < call.bytes;
       at += kUnroll * step)
    move(rounds.short_mailbox(), at, step);

  FlatBlock::sync();  // puts every thread's accesses before the flags
  rounds.next_round();
  rounds.signal(call.writes_to_all);
  rounds.await(true);
  rounds.close();
}

/// Sums the members' `src` into this one's `dst`, or into that of each.
template <class T, int kMost>
HEDDLE_SHORT_KERNEL sum_kernel(const __grid_constant__ ShortCall call) {
  move_between_meetings<kMost, 1>(call, [&](const auto& team, uint64_t at, uint32_t /*step*/) {
    // Members that do not exist add minus zeros. A branch would put their loads behind the others' sums.
    Pack packs[kMost];
    team.for_members([&](int member, bool exists) {
      packs[member] = minus_zeros<T>();
      if (exists) packs[member] = detail::load_pack<Pack, Sum>(team.on(member, call.src), at);
    });
    if (kMost > 4 && !all_loaded(packs)) return;
    Sum sum;
    detail::Accumulator<T, Sum, Pack> total;
    total.start(packs[0]);
    HEDDLE_UNROLL
    for (int member = 1; member < kMost; ++member) total.add(sum, packs[member]);
    const Pack result = total.result();
    if (!call.writes_to_all) return detail::store_pack(call.dst, at, result);
    team.for_members([&](int member, bool exists) {
      if (exists) detail::store_pack(team.on(member, call.dst), at, result);
    });
  });
}

/// Writes `src`, or for an alltoall the member's block of it, to each member's `dst`.
template <Kind kKind, int kMost>
HEDDLE_SHORT_KERNEL spread_kernel(const __grid_constant__ ShortCall call) {
  constexpr int kBlocks = kKind == Kind::alltoall ? kMost : 1;
  constexpr int kUnroll = kBlocks < 4 ? 4 / kBlocks : 1;
  move_between_meetings<kMost, kUnroll>(call, [&](const auto& team, uint64_t at, uint32_t step) {
    const auto is_within = [&](int u) { return u == 0 || at + u * step < call.bytes; };
    Pack packs[kUnroll][kBlocks] = {};
    HEDDLE_UNROLL
    for (int u = 0; u < kUnroll; ++u) {
      team.for_members([&](int member, bool exists) {
        if (member < kBlocks && exists && is_within(u))
          packs[u][member % kBlocks] =
              detail::load_pack<Pack, NoOperator>(call.src + member * call.bytes, at + u * step);
      });
    }
    HEDDLE_UNROLL
    for (int u = 0; u < kUnroll; ++u) {
      team.for_members([&](int member, bool exists) {
        if (exists && is_within(u))
          detail::store_pack(team.on(member, call.dst), at + u * step, packs[u][member % kBlocks]);
      });
    }
  });
}

template <class T, int kMost>
ShortKernel shot_of_sums(Kind kind) {
  if (kind == Kind::reduce) return shot_kernel<Kind::reduce, T, Sum, kMost>;
  return kind == Kind::reducescatter ? shot_kernel<Kind::reducescatter, T, Sum, kMost> : nullptr;
}

template <int kMost>
ShortKernel shot_for(Kind kind, abi::Type type) {
  if (kind == Kind::broadcast) return shot_kernel<Kind::broadcast, uint32_t, NoOperator, kMost>;
  if (kind == Kind::fcollect) return shot_kernel<Kind::fcollect, uint32_t, NoOperator, kMost>;
  if (kind == Kind::alltoall) return shot_kernel<Kind::alltoall, uint32_t, NoOperator, kMost>;
  if (type == abi::Type::f16) return shot_of_sums<__half, kMost>(kind);
  if (type == abi::Type::bf16) return shot_of_sums<__nv_bfloat16, kMost>(kind);
  return type == abi::Type::f32 ? shot_of_sums<float, kMost>(kind) : nullptr;
}

template <int kMost>
ShortKernel direct_for(Kind kind, abi::Type type) {
  if (kind == Kind::fcollect) return spread_kernel<Kind::fcollect, kMost>;
  if (kind == Kind::alltoall) return spread_kernel<Kind::alltoall, kMost>;
  if (kind != Kind::reduce && kind != Kind::reducescatter) return nullptr;
  if (type == abi::Type::f16) return sum_kernel<__half, kMost>;
  if (type == abi::Type::bf16) return sum_kernel<__nv_bfloat16, kMost>;
  return type == abi::Type::f32 ? sum_kernel<float, kMost> : nullptr;
}

}  // namespace

ShortKernel short_shot_kernel(Kind kind, abi::Type type, int members) {
  return members <= 2 ? shot_for<2>(kind, type)
                      : (members <= 4 ? shot_for<4>(kind, type) : shot_for<8>(kind, type));
}

ShortKernel short_direct_kernel(Kind kind, abi::Type type, int members) {
  return members <= 2 ? direct_for<2>(kind, type)
                      : (members <= 4 ? direct_for<4>(kind, type) : direct_for<8>(kind, type));
}

}  // namespace heddle::host
