#include <cuda_bf16.h>

#include <type_traits>

#include "tests/channel/call.cuh"

namespace heddle::test {
namespace {

using abi::Kind;

template <class Options>
struct Named {
  __device__ static void make(const Call& c, Team team, uint32_t* dst, const uint32_t* src) {
    const Block block;
    if (c.kind == Kind::reduce) reduce(block, team, dst, src, c.count, Sum{}, Options{});
    if (c.kind == Kind::reduce_to_root)
      reduce_to_root(block, team, dst, src, c.count, c.root, Sum{}, Options{});
    if (c.kind == Kind::broadcast) broadcast(block, team, dst, src, c.count, c.root, Options{});
    if (c.kind == Kind::fcollect) fcollect(block, team, dst, src, c.count, Options{});
    // TwoShot hands these to OneShot as it does fcollect, and each costs the compiler a second.
    if constexpr (!std::is_same_v<Options, TwoShot>) {
      if (c.kind == Kind::alltoall) alltoall(block, team, dst, src, c.count, Options{});
      if (c.kind == Kind::reducescatter) reducescatter(block, team, dst, src, c.count, Sum{}, Options{});
    }
  }
};

template <class Algorithm>
__global__ void epilogue_kernel(Team team, float* sums, const __nv_bfloat16* src, size_t count) {
  Channel channel(Block{}, team);
  if (channel.rank() == 1) delay(300);
  reduce(channel, [&](size_t i, float sum) { sums[i] = sum; }, src, count, Sum{}, Algorithm{});
}

}  // namespace

void one_shot(const Call& c) { run_call<Named<OneShot>>(c); }
void two_shot(const Call& c) { run_call<Named<TwoShot>>(c); }
void pull(const Call& c) { run_call<Named<Pull>>(c); }
void direct(const Call& c) { run_call<Named<Policy<Direct, Routes<route::mapped>>>>(c); }

void sum_with_epilogue(abi::Algorithm algorithm, int channel, float* sums, const uint16_t* src,
                       size_t count) {
  auto* kernel = &epilogue_kernel<Automatic>;
  if (algorithm == abi::Algorithm::one_shot) kernel = &epilogue_kernel<OneShot>;
  if (algorithm == abi::Algorithm::two_shot) kernel = &epilogue_kernel<TwoShot>;
  if (algorithm == abi::Algorithm::pull) kernel = &epilogue_kernel<Pull>;
  run({.threads = 64}, kernel, Team::world().on_channel(channel), sums,
      reinterpret_cast<const __nv_bfloat16*>(src), count);
}

}  // namespace heddle::test
