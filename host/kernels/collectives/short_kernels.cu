#define HEDDLE_STATE_BY_ARGUMENT

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <heddle/algorithms/short_shot.cuh>

#include "host/kernels/collectives/short_rounds.cuh"
#include "host/kernels/collectives/short_sums.cuh"
#include "host/kernels/collectives/short_two_shots.cuh"

namespace heddle::host {
namespace {

using abi::Kind;
using detail::NoOperator;
using Pack = detail::Pack<kPackBytes>;

template <Kind kKind, class T, class Op, int kMost>
HEDDLE_SHORT_KERNEL shot_kernel(const __grid_constant__ ShortCall call) {
  const auto part = static_cast<uint32_t>(call.part_bytes);
  const uint32_t first = blockIdx.x * part;
  const auto bytes = static_cast<uint32_t>(call.bytes);
  detail::Collective<kKind, T, T*, const T*, Op> c{reinterpret_cast<T*>(call.dst + first),
                                                   reinterpret_cast<const T*>(call.src + first),
                                                   bytes / sizeof(T),
                                                   {},
                                                   call.call.pe,
                                                   {}};
  ShortRounds<kMost, kLeastPolled<kMost>> rounds(call);
  // The source goes into L1 while the epoch is on its way, and not after.
  const uint32_t length = detail::least(part, bytes - first);
  uint32_t loaded = 0;
  HEDDLE_UNROLL
  for (int member = 0; member < (detail::kHas<kKind, detail::Row::kSrcPerMember> ? kMost : 1); ++member) {
    const bool sends = kKind == Kind::broadcast ? call.rank == c.root : member < call.size;
    const char* const word = call.src + (first + member * bytes + threadIdx.x * 8);
    loaded |= instr::load_if(detail::all_of(sends, threadIdx.x * 8 < length),
                             reinterpret_cast<const uint32_t*>(word));
  }
  rounds.next_round();
  detail::ShortShot::run(rounds, c, instr::only_after(loaded, length) / sizeof(T),
                         [&] { rounds.record_call(); });
  rounds.close();
}

template <class T, int kMost>
HEDDLE_SHORT_KERNEL two_shots_kernel(const __grid_constant__ ShortCall call) {
  constexpr uint32_t kSector = 32;
  const auto part = static_cast<uint32_t>(call.part_bytes);
  const uint32_t first = blockIdx.x * part;
  const uint32_t length = detail::least(part, static_cast<uint32_t>(call.bytes) - first);
  const char* const source = call.src + first;
  ShortRounds<kMost> rounds(call);
  // Likewise, as far as a thread has one unit of each slice.
  uint32_t loaded = 0;
  HEDDLE_UNROLL
  for (uint32_t i = 0; i < kMost * 8 / kSector; ++i) {
    const uint32_t at = (i * blockDim.x + threadIdx.x) * kSector;
    loaded |= instr::load_if(at < length, reinterpret_cast<const uint32_t*>(source + at));
  }
  rounds.next_round();
  sum_in_two_shots(rounds, reinterpret_cast<T*>(call.dst + first), reinterpret_cast<const T*>(source),
                   instr::only_after(loaded, length) / sizeof(T));
  rounds.close();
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
    Pack packs[kMost];
    team.for_members([&](int member, bool exists) {
      packs[member] = minus_zeros<T>();
      if (exists) packs[member] = detail::load_pack<Pack, Sum>(team.on(member, call.src), at);
    });
    if (kMost > 4 && !detail::all_loaded(packs)) return;
    const Pack result = sum_of<T>(packs);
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
ShortKernel two_shots_for(abi::Type type) {
  if (type == abi::Type::f16) return two_shots_kernel<__half, kMost>;
  if (type == abi::Type::bf16) return two_shots_kernel<__nv_bfloat16, kMost>;
  return type == abi::Type::f32 ? two_shots_kernel<float, kMost> : nullptr;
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
  if (members < kLeastPolled<2>) return nullptr;
  return members <= 2 ? shot_for<2>(kind, type)
                      : (members <= 4 ? shot_for<4>(kind, type) : shot_for<8>(kind, type));
}

ShortKernel short_two_shots_kernel(Kind kind, abi::Type type, int members) {
  if (kind != Kind::reduce || members <= 2) return nullptr;
  return members <= 4 ? two_shots_for<4>(type) : two_shots_for<8>(type);
}

ShortKernel short_direct_kernel(Kind kind, abi::Type type, int members) {
  return members <= 2 ? direct_for<2>(kind, type)
                      : (members <= 4 ? direct_for<4>(kind, type) : direct_for<8>(kind, type));
}

}  // namespace heddle::host
