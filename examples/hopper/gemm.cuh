// A warp-specialised GEMM whose finished tiles are reduce-scattered while it computes. In each block
//   one thread     takes tiles, and copies their operands into a ring of stages,
//   two warpgroups multiply, and leave the tile in one of two outboxes, and
//   two warps      put those to their owners with a signal, so that no multiplying warp waits for a fence.
// A PE takes its own tiles last. The others' parts of them come through the ring too, and are added to its
// sums. Tiles are taken from a counter, so the kernel ends even if some of its blocks are not resident.
#pragma once

#include <heddle/device.cuh>

#include "pipeline.cuh"

namespace hopper {

using Bf16 = __nv_bfloat16;

constexpr int kTile = 128;
constexpr int kTileElements = kTile * kTile;
constexpr int kDepth = 64;  // of a stage
constexpr int kStages = 5;
constexpr int kOutboxes = 2;
constexpr int kThreads = 2 * 128 + kOutboxes * 32 + 32;
constexpr int kNoOwner = -1;

struct Tile {
  int owner;   // kNoOwner after the last tile
  int number;  // among the owner's
  int row;     // this and the next: of its first element, among the owner's
  int column;
};

/// The sum over the PEs of a times b transposed, which is m x n. Each PE gets m / pes rows of it.
struct Product {
  CUtensorMap a;  // m x k
  CUtensorMap b;  // n x k
  int m, n, k, pes, me;
  Bf16* partial;      // m x n, symmetric. With overlap: for each own tile, the part of each PE
  uint64_t* arrived;  // for each own tile, symmetric
  Bf16* own_rows;
  int* turns;  // zero at the start

  __device__ int own_tiles() const { return m / pes / kTile * (n / kTile); }
  __device__ int first_row_of(int owner) const { return owner * (m / pes); }
  /// Each PE starts with its neighbour's tiles, so that all links are busy, and ends with its own, whose
  /// parts have then arrived. An owner's go column by column, so that its rows of a stay in L2.
  __device__ Tile tile_at(int turn) const {
    const int number = turn % own_tiles();
    const int rows = m / pes / kTile;
    return {(me + 1 + turn / own_tiles()) % pes, number, number % rows * kTile, number / rows * kTile};
  }
  /// On the tile's owner.
  __device__ Bf16* part_of(const Tile& tile, int pe) const {
    return partial + static_cast<size_t>(tile.number * pes + pe) * kTileElements;
  }
};

struct Shared {
  struct alignas(1024) Stage {
    Bf16 a[kTile][kDepth];
    Bf16 b[kTile][kDepth];
  } stages[kStages];
  struct alignas(16) Outbox {
    Bf16 elements[kTileElements];
    Barrier full;
    Barrier empty;
    Tile tile;
  } outboxes[kOutboxes];
  Barrier full[kStages];
  Barrier empty[kStages];
  Tile tile_of_stage[kStages];
};
constexpr int kSharedBytes = sizeof(Shared) + alignof(Shared);
static_assert(sizeof(Shared::Stage) == sizeof(Bf16) * kTileElements, "a stage also takes a PE's part");

/// Where eight elements of a tile lie, so that those of neighbouring rows are in different banks.
__device__ inline int swizzled(int row, int eight) { return row * kTile + (eight ^ row % 8) * 8; }

/// The place in a tile of a multiplying thread's sums `i` and `i + 1`.
__device__ inline __nv_bfloat162& pair_of(void* tile, int i) {
  const int row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + i % 4 * 4;
  return static_cast<__nv_bfloat162*>(tile)[swizzled(row, i / 4) / 2 + threadIdx.x % 4];
}

template <int kSize>
struct Ring {
  int at = 0;
  uint32_t parity = 0;

  __device__ void step() {
    if (++at == kSize) at = 0, parity ^= 1;
  }
};

template <bool kOverlaps>
__device__ void feed(const Product& p, Shared& s) {
  Ring<kStages> ring;
  const auto fill = [&](const Tile& tile, auto copy) {
    s.empty[ring.at].wait(ring.parity ^ 1);
    s.tile_of_stage[ring.at] = tile;
    s.full[ring.at].arrive_expecting(tile.owner != kNoOwner ? sizeof(Shared::Stage) : 0);
    copy(s.stages[ring.at], s.full[ring.at]);
    ring.step();
  };
  for (int turn = atomicAdd(p.turns, 1); turn < p.own_tiles() * p.pes; turn = atomicAdd(p.turns, 1)) {
    const Tile tile = p.tile_at(turn);
    const int row = p.first_row_of(tile.owner) + tile.row;
    for (int k = 0; k < p.k; k += kDepth) {
      fill(tile, [&](Shared::Stage& stage, Barrier& full) {
        copy_box(stage.a, p.a, row, k, full);
        copy_box(stage.b, p.b, tile.column, k, full);
      });
    }
    if (!kOverlaps || tile.owner != p.me) continue;
    heddle::wait_until(p.arrived + tile.number, heddle::Compare::ge, p.pes - 1);
    p.arrived[tile.number] = 0;
    order_copies();
    for (int pe = 0; pe < p.pes; ++pe) {
      if (pe == p.me) continue;
      fill(tile, [&](Shared::Stage& stage, Barrier& full) {
        copy_bytes(&stage, p.part_of(tile, pe), sizeof stage, full);
      });
    }
  }
  fill({kNoOwner, 0, 0, 0}, [](Shared::Stage& /*stage*/, Barrier& /*full*/) {});
}

__device__ inline void multiply_tile(const Product& p, Shared& s, Ring<kStages>& ring, float (&sums)[64]) {
  const int half = threadIdx.x / 128;
  const bool leads = threadIdx.x % 32 == 0;
  int last_stage = 0;
  for (int k = 0; k < p.k; k += kDepth, last_stage = ring.at, ring.step()) {
    s.full[ring.at].wait(ring.parity);
    const Shared::Stage& stage = s.stages[ring.at];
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
#pragma unroll
  for (float& sum : sums) settle(sum);
}

__device__ inline void add_parts(int parts, Shared& s, Ring<kStages>& ring, float (&sums)[64]) {
  for (int part = 0; part < parts; ++part, ring.step()) {
    s.full[ring.at].wait(ring.parity);
#pragma unroll
    for (int i = 0; i < 64; i += 2) {
      const float2 pair = __bfloat1622float2(pair_of(&s.stages[ring.at], i));
      sums[i] += pair.x, sums[i + 1] += pair.y;
    }
    s.empty[ring.at].arrive_as_warp();
  }
}

template <bool kOverlaps>
__device__ void multiply_tiles(const Product& p, Shared& s) {
  Ring<kStages> ring;
  Ring<kOutboxes> out;
  float sums[64] = {};
  for (int ended = 0; ended < kOutboxes; out.step()) {
    s.full[ring.at].wait(ring.parity);
    const Tile tile = s.tile_of_stage[ring.at];
    const int owner = __shfl_sync(~0U, tile.owner, 0);
    if (owner == kNoOwner) {
      ++ended;
    } else {
      multiply_tile(p, s, ring, sums);
      if (kOverlaps && owner == p.me) add_parts(p.pes - 1, s, ring, sums);
    }
    Shared::Outbox& outbox = s.outboxes[out.at];
    outbox.empty.wait(out.parity ^ 1);
#pragma unroll
    for (int i = 0; i < 64; i += 2) pair_of(outbox.elements, i) = __floats2bfloat162_rn(sums[i], sums[i + 1]);
    if (threadIdx.x == 0) outbox.tile = tile;
    outbox.full.arrive_as_warp();
  }
}

/// By a warp, to rows that lie `pitch` elements apart.
__device__ inline void write_tile(Bf16* corner, size_t pitch, const Bf16* elements) {
#pragma unroll 8
  for (int i = threadIdx.x % 32; i < kTileElements / 8; i += 32) {
    *reinterpret_cast<uint4*>(corner + i / 16 * pitch + i % 16 * 8) =
        *reinterpret_cast<const uint4*>(elements + swizzled(i / 16, i % 16));
  }
}

template <bool kOverlaps>
__device__ void deliver_tiles(const Product& p, Shared::Outbox& outbox) {
  for (uint32_t parity = 0;; parity ^= 1) {
    outbox.full.wait(parity);
    const Tile tile = outbox.tile;
    if (tile.owner == kNoOwner) return;
    if (kOverlaps && tile.owner != p.me) {
      heddle::put_signal(heddle::Warp{}, p.part_of(tile, p.me), outbox.elements, kTileElements,
                         heddle::Signal::add(p.arrived + tile.number, 1), tile.owner,
                         heddle::Routes<heddle::route::peer>{});
    } else {
      const size_t row = (kOverlaps ? 0 : p.first_row_of(tile.owner)) + tile.row;
      write_tile((kOverlaps ? p.own_rows : p.partial) + row * p.n + tile.column, p.n, outbox.elements);
    }
    outbox.empty.arrive_as_warp();
  }
}

/// Without `kOverlaps` it only writes the partial product. With it, a barrier must follow before the next
/// launch.
template <bool kOverlaps>
__global__ void __launch_bounds__(kThreads, 1) gemm(const __grid_constant__ Product p) {
  extern __shared__ char memory[];
  Shared& s = *reinterpret_cast<Shared*>(memory + (0 - shared_address(memory)) % alignof(Shared));
  if (threadIdx.x == 0) {
    for (int stage = 0; stage < kStages; ++stage) s.full[stage].start(1), s.empty[stage].start(8);
    for (Shared::Outbox& outbox : s.outboxes) outbox.full.start(8), outbox.empty.start(1);
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }
  __syncthreads();
  const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
  if (warp < 8) return multiply_tiles<kOverlaps>(p, s);
  if (warp < 8 + kOutboxes) return deliver_tiles<kOverlaps>(p, s.outboxes[warp - 8]);
  if (threadIdx.x % 32 == 0) feed<kOverlaps>(p, s);
}

}  // namespace hopper
