// Calls whose algorithm the default policy chooses.
#include <heddle/nvshmem.h>

#include "tests/channel/call.cuh"
#include "tests/channel/values.hpp"

namespace heddle::test {
namespace {

using abi::Kind;

/// Shared by the forms, to spare the compiler.
__device__ __noinline__ void lone_sum(const Call& c, Team team, uint32_t* dst, const uint32_t* src) {
  if (!c.by_nvshmem) return reduce(Block{}, team, dst, src, c.count);
  nvshmemx_uint32_sum_reduce_block(c.team, dst, src, c.count);
}

struct Unnamed {
  __device__ static void make(const Call& c, Team team, uint32_t* dst, const uint32_t* src) {
    if (c.kind == Kind::reduce) lone_sum(c, team, dst, src);
    if (c.kind == Kind::reduce_to_root) reduce_to_root(Block{}, team, dst, src, c.count, c.root);
    if (c.kind == Kind::broadcast) broadcast(Block{}, team, dst, src, c.count, c.root);
    if (c.kind == Kind::fcollect) fcollect(Block{}, team, dst, src, c.count);
  }
};

struct Repeated {
  __device__ static void make(const Call& c, Team team, uint32_t* dst, const uint32_t* src) {
    if (c.holds) {
      Channel channel(Block{}, team);
#pragma unroll 1
      for (int turn = 0; turn < 2; ++turn) {
        reduce(channel, dst, src, c.count);
        if (turn == 0) channel.barrier();
      }
    } else {
      lone_sum(c, team, dst, src);
      barrier(Block{}, team);
      lone_sum(c, team, dst, src);
    }
    lone_sum(c, team, dst, src);
  }
};

struct Functions {
  __device__ static void make(const Call& c, Team team, uint32_t* dst, const uint32_t* src) {
    const auto source = [=](size_t i) { return src[i]; };
    const auto sink = [=](size_t i, uint32_t value) { atomicAdd(dst + i, value); };
    Channel channel(Block{}, team);
    if (c.kind == Kind::reduce) reduce(channel, sink, source, c.count);
    if (c.kind == Kind::broadcast) broadcast(channel, sink, source, c.count, c.root);
    if (c.kind == Kind::fcollect) fcollect(channel, sink, source, c.count);
    if (c.kind == Kind::alltoall) alltoall(channel, sink, source, c.count);
    if (c.kind == Kind::reducescatter) reducescatter(channel, sink, source, c.count);
  }
};

struct MixedSides {
  __device__ static void make(const Call& c, Team team, uint32_t* dst, const uint32_t* src) {
    Channel channel(Block{}, team);
    const auto call = [&](auto sink, auto source) {
      if (c.kind == Kind::reduce_to_root) reduce_to_root(channel, sink, source, c.count, c.root);
      if (c.kind == Kind::alltoall) alltoall(channel, sink, source, c.count);
    };
    const int form = (team.rank() + c.root) % 3;
    if (form == 0) call(dst, [=](size_t i) { return src[i]; });
    if (form == 1) call([=](size_t i, uint32_t value) { dst[i] = value; }, src);
    if (form == 2) call(dst, src);
  }
};

struct OnGrid {
  __device__ static void make(const Call& c, Team team, uint32_t* dst, const uint32_t* src) {
    reduce(Grid{}, team, dst, src, c.count);
  }
};

struct WithStaging {
  __device__ static void make(const Call& c, Team team, uint32_t* dst, const uint32_t* src) {
    reduce_to_root(Block{}, team, dst, src, c.count, c.root, Sum{},
                   Staging{shared_memory(), kCallStagingBytes});
  }
  __device__ static void make(const Call& c, Team team, ThreeBytes* dst, const ThreeBytes* src) {
    reduce(Block{}, team, dst, src, c.count, InOrder{}, Staging{shared_memory(), kCallStagingBytes});
  }
};

}  // namespace

void automatic(const Call& c) { run_call<Unnamed>(c); }
void repeated_sum(const Call& c) { run_call<Repeated>(c); }
void with_functions(const Call& c) { run_call<Functions>(c); }
void with_mixed_sides(const Call& c) { run_call<MixedSides>(c); }
void grid_sum(const Call& c) { run_call<OnGrid, Grid>(c); }
void staged_sum_to_root(const Call& c) { run_call<WithStaging>(c); }
void staged_three_bytes(const Call& c) { run_call<WithStaging, Block, ThreeBytes>(c); }

}  // namespace heddle::test
