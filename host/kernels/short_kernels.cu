#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <heddle/algorithms/short_shot.cuh>

#include "host/kernels/short_rounds.cuh"
#include "runtime/cuda/occupancy.hpp"

namespace heddle::host {
namespace {

using abi::Kind;
using detail::NoOperator;
using Pack = detail::Pack<16>;

#define HEDDLE_SHORT_KERNEL __global__ void __launch_bounds__(runtime::kStreamThreads, 2)

template <Kind kKind, class T, class Op, int kMost>
HEDDLE_SHORT_KERNEL shot_kernel(ShortCall call) {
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

/// Pull and direct: sums the members' `src` into this one's `dst`, or into that of each.
template <class T, int kMost>
HEDDLE_SHORT_KERNEL sum_kernel(ShortCall call) {
  ShortRounds<kMost> rounds(call);
  rounds.next_round();
  rounds.signal(false);  // the end of the kernels before has made their writes visible
  rounds.record_call();
  rounds.await(true);
  FlatBlock::sync();  // hands what the first warp acquired to the others
  instr::admit_next_kernel();

  const auto team = rounds.short_mailbox();
  HEDDLE_NO_UNROLL
  for (uint64_t at = (blockIdx.x * blockDim.x + threadIdx.x) * uint32_t{sizeof(Pack)}; at < call.bytes;
       at += gridDim.x * blockDim.x * uint32_t{sizeof(Pack)}) {
    Pack packs[kMost];
    team.for_members([&](int member, bool exists) {
      packs[member] = detail::load_pack<Pack, Sum>(team.on(exists ? member : team.rank, call.src), at);
    });
    Sum sum;
    detail::Accumulator<T, Sum, Pack> total;
    team.for_members([&](int member, bool exists) {
      if (member == 0) total.start(packs[0]);
      if (member != 0 && exists) total.add(sum, packs[member]);
    });
    const Pack result = total.result();
    team.for_members([&](int member, bool exists) {
      if (call.writes_to_all ? exists : member == team.rank)
        detail::store_pack(team.on(member, call.dst), at, result);
    });
  }

  FlatBlock::sync();  // puts every thread's accesses before the flags
  rounds.next_round();
  rounds.signal(call.writes_to_all);
  rounds.await(true);
  rounds.close();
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
