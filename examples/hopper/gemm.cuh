// A warp-specialised GEMM whose finished tiles are reduce-scattered while it computes. In each block
//   one thread    takes tiles, and copies their operands into a ring of stages,
//   two warpgroups multiply, and write the tile to this PE's partial product,
//   one warp      signals the tile's owner, so that no multiplying warp waits for a fence, and
//   one warpgroup takes this PE's own tiles, waits for all PEs' signals, and sums their parts.
// Tiles are taken from counters, so the kernel ends even if some of its blocks are not resident.
#pragma once

#include <heddle/device.cuh>

#include "pipeline.cuh"

namespace hopper {

using Bf16 = __nv_bfloat16;

constexpr int kTile = 128;
constexpr int kDepth = 64;  // of a stage
constexpr int kStages = 5;
constexpr int kThreads = 512;
constexpr int kNoTile = -1;

/// The sum over the PEs of a times b transposed, which is m x n. Each PE gets m / pes rows of it.
struct Product {
  CUtensorMap a;  // m x k
  CUtensorMap b;  // n x k
  int m, n, k, pes;
  Bf16* partial;      // m x n, symmetric
  uint64_t* arrived;  // for each own tile, symmetric
  Bf16* own_rows;
  int* taken;  // tiles to multiply, and to sum; zero at the start

  __device__ int tiles() const { return m / kTile * (n / kTile); }
  /// Neighbouring tiles have different owners, so that all have parts to sum from the start.
  __device__ int row_of(int tile) const { return tile % pes * (m / pes) + tile / pes / (n / kTile) * kTile; }
  __device__ int column_of(int tile) const { return tile / pes % (n / kTile) * kTile; }
};

struct Shared {
  struct alignas(1024) Stage {
    Bf16 a[kTile][kDepth];
    Bf16 b[kTile][kDepth];
  } stages[kStages];
  Barrier full[kStages];
  Barrier empty[kStages];
  int tile_of_stage[kStages];
  int finished[2];
  int to_sum;
};
constexpr int kSharedBytes = sizeof(Shared) + alignof(Shared);

struct Ring {
  int stage = 0;
  uint32_t parity = 0;

  __device__ void step() {
    if (++stage == kStages) stage = 0, parity ^= 1;
  }
};

__device__ inline void feed(const Product& p, Shared& s) {
  Ring ring;
  for (int tile = atomicAdd(p.taken, 1); tile < p.tiles(); tile = atomicAdd(p.taken, 1)) {
    for (int k = 0; k < p.k; k += kDepth, ring.step()) {
      s.empty[ring.stage].wait(ring.parity ^ 1);
      s.tile_of_stage[ring.stage] = tile;
      s.full[ring.stage].arrive_expecting(sizeof(Shared::Stage));
      copy_box(s.stages[ring.stage].a, p.a, p.row_of(tile), k, s.full[ring.stage]);
      copy_box(s.stages[ring.stage].b, p.b, p.column_of(tile), k, s.full[ring.stage]);
    }
  }
  s.empty[ring.stage].wait(ring.parity ^ 1);
  s.tile_of_stage[ring.stage] = kNoTile;
  s.full[ring.stage].arrive();
}

__device__ inline void meet_signaller() { asm volatile("bar.sync 1, 288;" ::: "memory"); }

template <bool kOverlaps>
__device__ void multiply_tiles(const Product& p, Shared& s) {
  const int half = threadIdx.x / 128;
  const bool leads = threadIdx.x % 32 == 0;
  Ring ring;
  float sums[64] = {};
  for (int turn = 0, tile = 0; tile != kNoTile; turn ^= 1) {
    s.full[ring.stage].wait(ring.parity);
    tile = __shfl_sync(~0U, s.tile_of_stage[ring.stage], 0);
    if (tile != kNoTile) {
      int last_stage = 0;
      for (int k = 0; k < p.k; k += kDepth, last_stage = ring.stage, ring.step()) {
        s.full[ring.stage].wait(ring.parity);
        const Shared::Stage& stage = s.stages[ring.stage];
        begin_multiplies();
#pragma unroll
        for (int i = 0; i < kDepth; i += 16)
          multiply(sums, operand_at(&stage.a[64 * half][i]), operand_at(&stage.b[0][i]), k + i != 0);
        commit_multiplies();
        await_multiplies<1>();
        if (k != 0 && leads) s.empty[last_stage].arrive();
      }
      await_multiplies<0>();
      if (leads) s.empty[last_stage].arrive();

      const int row = p.row_of(tile) + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
      Bf16* const corner =
          p.partial + static_cast<size_t>(row) * p.n + p.column_of(tile) + threadIdx.x % 4 * 2;
#pragma unroll
      for (int i = 0; i < 64; i += 2) {
        *reinterpret_cast<__nv_bfloat162*>(corner + i % 4 * 4 * p.n + i / 4 * 8) =
            __floats2bfloat162_rn(settled(sums[i]), settled(sums[i + 1]));
      }
    }
    if constexpr (kOverlaps) {
      if (threadIdx.x == 0) s.finished[turn] = tile;
      meet_signaller();
    }
  }
}

using Peers = heddle::Routes<heddle::route::peer>;

__device__ inline void signal_tiles(const Product& p, const Shared& s) {
  for (int turn = 0;; turn ^= 1) {
    meet_signaller();
    const int tile = s.finished[turn];
    if (tile == kNoTile) return;
    if (threadIdx.x % 32 == 0) {
      heddle::fence();
      heddle::send_signal(heddle::Signal::add(p.arrived + tile / p.pes, 1), tile % p.pes, Peers{});
    }
    __syncwarp();
  }
}

__device__ inline void sum_own_tiles(const Product& p, Shared& s) {
  const heddle::Warpgroup group;
  const int first_row = heddle::my_pe() * (p.m / p.pes);
  const heddle::Tile<const Bf16> partial(p.partial, p.m, p.n, p.n);
  const heddle::Tile<Bf16> own_rows(p.own_rows, p.m / p.pes, p.n, p.n);
  while (true) {
    if (group.rank() == 0) {
      s.to_sum = atomicAdd(p.taken + 1, 1);
      if (s.to_sum * p.pes < p.tiles()) {
        heddle::wait_until(p.arrived + s.to_sum, heddle::Compare::ge, p.pes);
        p.arrived[s.to_sum] = 0;
      }
    }
    group.sync();
    const int tile = s.to_sum * p.pes + heddle::my_pe();
    if (tile >= p.tiles()) return;
    heddle::get_reduced_tile(group, heddle::Team::world(),
                             own_rows.part(p.row_of(tile) - first_row, p.column_of(tile), kTile, kTile),
                             partial.part(p.row_of(tile), p.column_of(tile), kTile, kTile), heddle::Sum{},
                             Peers{});
  }
}

/// Without `kOverlaps` it only writes the partial product. With it, a barrier must follow before the next
/// launch.
template <bool kOverlaps>
__global__ void __launch_bounds__(kThreads, 1) gemm(const __grid_constant__ Product p) {
  extern __shared__ char memory[];
  Shared& s = *reinterpret_cast<Shared*>(memory + (0 - shared_address(memory)) % alignof(Shared));
  if (threadIdx.x < kStages) {
    s.full[threadIdx.x].start(1);
    s.empty[threadIdx.x].start(8);
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }
  __syncthreads();
  const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
  if (warp < 8) return multiply_tiles<kOverlaps>(p, s);
  if (threadIdx.x == 8 * 32) return feed(p, s);
  if constexpr (kOverlaps) {
    if (warp == 9) signal_tiles(p, s);
    if (warp >= 12) sum_own_tiles(p, s);
  }
}

}  // namespace hopper
