#include <heddle/device.cuh>

#include "tests/support/launch.hpp"
#include "tests/tiles/kernels.hpp"

namespace heddle::test {
namespace {

template <class T>
__device__ Tile<T> tile_in(T* array, Placement place) {
  return {array + place.first, place.rows, place.columns, place.row_stride, place.column_stride};
}

template <class Group, class T, class Op, class Options>
__device__ void make_call(const TileCall<T>& c, Options options) {
  const Group group;
  const Tile<T> dst = tile_in(c.dst_array, c.dst);
  const Tile<const T> src = tile_in(c.src_array, c.src);
  if constexpr (!std::is_same_v<Group, Grid>) {
    if (c.verb == TileVerb::put) put_tile(group, dst, src, c.other);
    if (c.verb == TileVerb::get) get_tile(group, dst, src, c.other);
    if (c.verb == TileVerb::put_to_all) put_tile_to_all(group, c.team, dst, src, options);
    if (c.verb == TileVerb::get_reduced) get_reduced_tile(group, c.team, dst, src, Op{}, options);
    if (c.verb < TileVerb::broadcast) quiet();
  }
  if (c.verb == TileVerb::broadcast) broadcast_tile(group, c.team, dst, src, c.other, options);
  if (c.verb == TileVerb::fcollect) fcollect_tile(group, c.team, dst, src, options);
  if (c.verb == TileVerb::reduce) reduce_tile(group, c.team, dst, src, Op{}, options);
  if (c.verb == TileVerb::reduce_to_root)
    reduce_tile_to_root(group, c.team, dst, src, c.other, Op{}, options);
}

template <class Group, class T, class Op = Sum>
__global__ void __launch_bounds__(256) call_kernel(TileCall<T> call) {
  make_call<Group, T, Op>(call, NoStaging{});
}

__global__ void __launch_bounds__(256) staged_kernel(TileCall<float> call) {
  __shared__ __align__(16) char staging[4096];
  make_call<Block, float, Sum>(call, Staging{staging, sizeof staging});
}

__global__ void __launch_bounds__(64) transpose_kernel(Tile<float> dst, Tile<const float> src) {
  constexpr int kSide = 8;
  __shared__ float held[kSide][kSide + 1];
  const Tile<float> stage(held[0], kSide, kSide, kSide + 1);
  for (int row = 0; row < src.rows; row += kSide) {
    for (int column = 0; column < src.columns; column += kSide) {
      get_tile(Block{}, stage, src.part(row, column, kSide, kSide), my_pe());
      put_tile(Block{}, dst.part(column, row, kSide, kSide), stage.transposed(), (my_pe() + 1) % n_pes());
    }
  }
  barrier(Block{}, Team::world());
}

}  // namespace

void by_block(const TileCall<float>& call) {
  run({.threads = call.threads}, call_kernel<Block, float>, call);
}
void by_warp(const TileCall<__nv_bfloat16>& call) {
  run({.threads = call.threads % 32 + 1}, call_kernel<Warp, __nv_bfloat16>, call);
}
void by_thread(const TileCall<uint8_t>& call) { run({}, call_kernel<Thread, uint8_t>, call); }
void by_grid(const TileCall<Affine>& call) {
  run({.blocks = 3, .threads = call.threads}, call_kernel<Grid, Affine, Compose>, call);
}
void by_block_with_staging(const TileCall<float>& call) {
  run({.threads = call.threads}, staged_kernel, call);
}

void transpose_to_next(float* dst, const float* src, int rows, int columns) {
  run({.threads = 64}, transpose_kernel, Tile<float>(dst, rows, columns, 1, rows).transposed(),
      Tile<const float>(src, rows, columns, columns));
}

}  // namespace heddle::test
