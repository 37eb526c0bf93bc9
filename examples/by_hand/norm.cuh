// The fused norm as an expert would write it on peer pointers: push each row to all, and poll the data itself
// for a marker. Only for 2, 4 or 8 PEs that map each other, and rows of up to 8,192 elements. Nothing is
// checked.
#pragma once

#include <heddle/fused.cuh>

#include "../example.cuh"

namespace by_hand {

using Bf16 = __nv_bfloat16;
using Rows = heddle::NormRows<Bf16>;

constexpr int kThreads = 512;
constexpr int kPacks = 2;         // of 16 bytes, for each thread
constexpr unsigned kEmpty = ~0U;  // two NaNs that arithmetic never gives

struct alignas(16) Pack {
  Bf16 at[8];
};
using Sums = float[kPacks][8];

template <class Visit>
__device__ void for_packs(const Rows& r, Visit visit) {
#pragma unroll
  for (int k = 0; k < kPacks; ++k) {
    if (const int i = threadIdx.x + k * kThreads; i < r.hidden / 8) visit(k, i);
  }
}
__device__ inline Pack load(const Bf16* row, int i) { return reinterpret_cast<const Pack*>(row)[i]; }
__device__ inline void store(Bf16* row, int i, Pack pack) { reinterpret_cast<Pack*>(row)[i] = pack; }
__device__ inline void add(float (&sums)[8], Pack pack) {
  for (int e = 0; e < 8; ++e) sums[e] += __bfloat162float(pack.at[e]);
}

__device__ __forceinline__ void normalise(const Rows& r, size_t row, Sums& sums) {
  __shared__ float of_warps[kThreads / 32];
  float squares = 0;
  for_packs(r, [&](int k, int i) {
    add(sums[k], load(r.residual + row, i));
    Pack pack;
    for (int e = 0; e < 8; ++e) pack.at[e] = __float2bfloat16(sums[k][e]), squares += sums[k][e] * sums[k][e];
    store(r.residual + row, i, pack);
  });
  for (int bits = 16; bits != 0; bits /= 2) squares += __shfl_xor_sync(~0U, squares, bits);
  __syncthreads();
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = squares;
  __syncthreads();
  squares = 0;
  for (const float part : of_warps) squares += part;
  const float scale = rsqrtf(squares / static_cast<float>(r.hidden) + r.epsilon);
  for_packs(r, [&](int k, int i) {
    Pack pack = load(r.weight, i);
    for (int e = 0; e < 8; ++e)
      pack.at[e] = __float2bfloat16(sums[k][e] * scale * __bfloat162float(pack.at[e]));
    store(r.out + row, i, pack);
  });
}

/// For rows that have been summed, with a block for each.
__global__ void __launch_bounds__(kThreads) norm(Rows r) {
  const size_t row = size_t{blockIdx.x} * r.hidden;
  Sums sums = {};
  for_packs(r, [&](int k, int i) { add(sums[k], load(r.in + row, i)); });
  normalise(r, row, sums);
}

struct Inboxes {
  Bf16* on[8];      // [2][sender][elements], all kEmpty between calls
  size_t elements;  // the most of a call
  unsigned* turns;  // of each block
  int me;
};

__device__ inline uint4 load_afresh(const Bf16* row, int i) {
  uint4 bits;
#ifndef HEDDLE_EMULATOR
  asm volatile("ld.volatile.global.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
               : "l"(row + 8 * i));
#else
  __nanosleep(0);
  const volatile unsigned* words = reinterpret_cast<const volatile unsigned*>(row + 8 * i);
  bits = {words[0], words[1], words[2], words[3]};
#endif
  return bits;
}

template <int kPes>
__global__ void __launch_bounds__(kThreads) all_reduce_norm(Rows r, const __grid_constant__ Inboxes inboxes) {
  const unsigned turn = inboxes.turns[blockIdx.x];
  const size_t half = turn % 2 * kPes * inboxes.elements;
  const size_t first = size_t{blockIdx.x} * r.hidden;
  const size_t end = static_cast<size_t>(r.tokens) * r.hidden;
  const size_t step = size_t{gridDim.x} * r.hidden;
  for (size_t row = first; row < end; row += step) {
    for_packs(r, [&](int /*k*/, int i) {
      const Pack pack = load(r.in + row, i);
      for (int pe = 0; pe < kPes; ++pe)
        store(inboxes.on[pe] + half + inboxes.me * inboxes.elements + row, i, pack);
    });
  }
  for (size_t row = first; row < end; row += step) {
    Bf16* const own = inboxes.on[inboxes.me] + half + row;
    Sums sums = {};
    for_packs(r, [&](int k, int i) {
      uint4 seen[kPes];
      for (bool missing = true; missing;) {
        missing = false;
        for (int pe = 0; pe < kPes; ++pe) seen[pe] = load_afresh(own + pe * inboxes.elements, i);
        for (const uint4& s : seen)
          missing |= s.x == kEmpty || s.y == kEmpty || s.z == kEmpty || s.w == kEmpty;
      }
      for (int pe = 0; pe < kPes; ++pe) {
        Pack pack;
        memcpy(static_cast<void*>(&pack), &seen[pe], sizeof pack);
        add(sums[k], pack);
        reinterpret_cast<uint4*>(own + pe * inboxes.elements)[i] = {kEmpty, kEmpty, kEmpty, kEmpty};
      }
    });
    normalise(r, row, sums);
  }
  if (threadIdx.x == 0) inboxes.turns[blockIdx.x] = turn + 1;
}

/// Collective. Has no elements where the kernel cannot run.
inline Inboxes make_inboxes(size_t elements) {
  const int pes = nvshmem_n_pes();
  if ((pes != 2 && pes != 4 && pes != 8) || !example::all_pes_are_mapped()) return {};
  Bf16* const own = example::allocate<Bf16>(2 * elements * pes);
  example::check(cudaMemset(own, 0xff, 2 * elements * pes * sizeof *own));
  Inboxes inboxes{{}, elements, example::allocate<unsigned>(example::multiprocessors()), nvshmem_my_pe()};
  for (int pe = 0; pe < pes; ++pe) inboxes.on[pe] = static_cast<Bf16*>(nvshmem_ptr(own, pe));
  return inboxes;
}

inline void launch(const Rows& rows, const Inboxes& inboxes, cudaStream_t stream) {
  const int pes = nvshmem_n_pes();
  const auto kernel = pes == 2 ? all_reduce_norm<2> : (pes == 4 ? all_reduce_norm<4> : all_reduce_norm<8>);
  example::enqueue(kernel, std::min(rows.tokens, example::multiprocessors()), kThreads, stream, rows,
                   inboxes);
}

}  // namespace by_hand
