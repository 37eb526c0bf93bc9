#define HEDDLE_STATE_BY_ARGUMENT

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "host/kernels/collectives/short_scratch.cuh"

namespace heddle::host {
namespace {

using abi::Kind;

/// Calls `move(steps, first, length)` for the pieces of this block's part.
template <int kMost, bool kAligned, class Move>
HEDDLE_DEVICE void for_pieces(const ShortCall& call, Move move) {
  ScratchSteps<kMost, kAligned> steps(call);
  const uint64_t end = detail::least(call.part_bytes * (blockIdx.x + 1), call.bytes);
  HEDDLE_NO_UNROLL
  for (uint64_t first = call.part_bytes * blockIdx.x; first < end; first += call.piece_bytes) {
    move(steps, first, static_cast<uint32_t>(detail::least(end - first, uint64_t{call.piece_bytes})));
    steps.take_other_half();
  }
  steps.meet(false);  // the scratch is read before the next call fills it
  steps.close();
}

/// A reducescatter, or a reduce. If that `writes_to_all`, it is a reducescatter of slices and their fcollect.
template <class T, int kMost, bool kAligned>
HEDDLE_SHORT_KERNEL sum_kernel(const __grid_constant__ ShortCall call) {
  for_pieces<kMost, kAligned>(call, [&](auto& steps, uint64_t first, uint32_t length) {
    const uint64_t stride = call.call.kind == Kind::reduce ? 0 : call.bytes;
    Shares shares = call.writes_to_all ? Shares::slices(call.src + first, length, call.size)
                                       : Shares::blocks(call.src + first, stride, length);
    steps.offer(shares);
    steps.meet(true);
    const uint32_t own = call.rank * shares.cut;
    steps.template sum<T>(shares, [&](uint32_t at, const auto& sum) {
      steps.store_own(call.dst + first + (own + at), sum);
      if (call.writes_to_all) steps.store(steps.scratch() + (own + at), sum);
    });
    if (!call.writes_to_all) return;
    steps.meet(true);
    shares.first = call.dst + first;
    steps.gather(shares, nullptr, [&](int member) { return member * shares.length; });
  });
}

template <Kind kKind, int kMost, bool kAligned>
HEDDLE_SHORT_KERNEL gather_kernel(const __grid_constant__ ShortCall call) {
  for_pieces<kMost, kAligned>(call, [&](auto& steps, uint64_t first, uint32_t length) {
    constexpr bool kForAll = kKind == Kind::fcollect;
    const Shares source = Shares::blocks(call.src + first, kForAll ? 0 : call.bytes, length);
    kForAll ? steps.offer_to_all(source.first, length) : steps.offer(source);
    steps.meet(true);
    steps.gather(Shares::blocks(call.dst + first, call.bytes, length), source.of(call.rank),
                 [&](int /*member*/) { return kForAll ? 0 : call.rank * length; });
  });
}

template <int kMost, bool kAligned>
ShortKernel kernel_for(Kind kind, abi::Type type) {
  if (kind == Kind::fcollect) return gather_kernel<Kind::fcollect, kMost, kAligned>;
  if (kind == Kind::alltoall) return gather_kernel<Kind::alltoall, kMost, kAligned>;
  if (kind != Kind::reduce && kind != Kind::reducescatter) return nullptr;
  if (type == abi::Type::f16) return sum_kernel<__half, kMost, kAligned>;
  if (type == abi::Type::bf16) return sum_kernel<__nv_bfloat16, kMost, kAligned>;
  return type == abi::Type::f32 ? sum_kernel<float, kMost, kAligned> : nullptr;
}

}  // namespace

ShortKernel short_scratch_kernel(Kind kind, abi::Type type, int members, bool aligned) {
  if (!aligned) return kernel_for<8, false>(kind, type);
  return members <= 2 ? kernel_for<2, true>(kind, type)
                      : (members <= 4 ? kernel_for<4, true>(kind, type) : kernel_for<8, true>(kind, type));
}

}  // namespace heddle::host
