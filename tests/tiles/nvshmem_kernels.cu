#include <nvshmemx.h>

#include <algorithm>

#include "tests/support/buffers.hpp"
#include "tests/support/launch.hpp"
#include "tests/tiles/kernels.hpp"

namespace heddle::test {
namespace {

constexpr auto kPull = nvshmemx::tile_coll_algo_t::NVLS_ONE_SHOT_PULL_NBI;
constexpr auto kPush = nvshmemx::tile_coll_algo_t::NVLS_ONE_SHOT_PUSH_NBI;
constexpr auto kTwoShots = nvshmemx::tile_coll_algo_t::NVLS_TWO_SHOT_PUSH_NBI;
constexpr nvshmem_team_t kWorld = NVSHMEM_TEAM_WORLD;
using Pair = nvshmemx::shape<int, int>;
struct NoMask {};

template <class T, class Rows, class Columns>
__host__ __device__ auto row_major(const T* first, Rows rows, Columns columns, int pitch) {
  return nvshmemx::Tensor(const_cast<T*>(first),
                          nvshmemx::make_layout(nvshmemx::make_shape(rows, columns),
                                                nvshmemx::make_stride(pitch, ConstInt<1>{})));
}

template <class Tensor>
__global__ void many_roots(Tensor dst, Tensor src, int root, int* status) {
  const auto none = nvshmemx::make_shape();
  int result = nvshmemx::tile_sum_rooted_reduce_block<Tensor, Tensor, nvshmemx::shape<>, kPull>(
      kWorld, src, dst, none, none, root, 0);
  result |= nvshmemx::tile_collective_wait<kPull>(kWorld, 0);
  atomicOr(status, result);
}

__global__ void in_tiles(Reduction how, __nv_bfloat16* dst, const __nv_bfloat16* src, Matrix m, int* status) {
  const Pair boundary(m.rows, m.columns);
  int result = 0;
  int root = 0;
  for (int row = 0; row < m.rows; row += 4) {
    for (int column = 0; column < m.columns; column += 8, root = (root + 1) % nvshmem_n_pes()) {
      auto to = row_major(dst + row * m.columns + column, ConstInt<4>{}, ConstInt<8>{}, m.columns);
      auto from = row_major(src + row * m.columns + column, ConstInt<4>{}, ConstInt<8>{}, m.columns);
      using T = decltype(to);
      const Pair start(row, column);
      if (how == Reduction::pull)
        result |=
            nvshmemx::tile_max_reduce_warp<T, T, Pair, kPull>(kWorld, from, to, start, boundary, root, 0);
      if (how == Reduction::pull_by_older_name)
        result |=
            nvshmemx::tile_max_allreduce_warp<T, T, Pair, kPull>(kWorld, from, to, start, boundary, root, 0);
      if (how == Reduction::push_from_changing_roots)
        result |=
            nvshmemx::tile_max_reduce_warp<T, T, Pair, kTwoShots>(kWorld, from, to, start, boundary, root, 0);
      if (how == Reduction::rooted_at_last) {
        result |= nvshmemx::tile_max_rooted_reduce_warp<T, T, Pair, kPull>(kWorld, from, to, start, boundary,
                                                                           nvshmem_n_pes() - 1, 0);
      }
    }
  }
  result |= how == Reduction::push_from_changing_roots
                ? nvshmemx::tile_collective_wait_warp<kTwoShots>(kWorld, 0)
                : nvshmemx::tile_collective_wait_warp<kPull>(kWorld, 0);
  atomicOr(status, result);
}

using Plain = nvshmemx::Tensor<float, nvshmemx::Layout<Pair, nvshmemx::stride<int, int>>>;

__global__ void gather(Plain dst, Plain src, int* status) {
  const Pair boundary = src.shape();
  int result = nvshmemx::tile_allgather_warpgroup<Plain, Plain, Pair, kPush>(kWorld, src, dst, Pair(1, 1),
                                                                             boundary, 0);
  result |= nvshmemx::tile_collective_wait_warpgroup<kPush>(kWorld, 0);
  atomicOr(status, result);
}

__global__ void one_sided(float* dst, const float* src, Matrix m, int* status) {
  const auto rows = [&](const float* matrix, int first, int count) {
    return row_major(matrix + first * m.columns, count, m.columns, m.columns);
  };
  using T = decltype(rows(dst, 0, 0));
  const int next = (nvshmem_my_pe() + 1) % nvshmem_n_pes();
  int result = 0;
  if (nvshmem_my_pe() == 0)
    result = nvshmemx::tile_broadcast_block<T, T, NoMask, kPush>(kWorld, rows(src, 0, m.rows),
                                                                 rows(dst, 0, m.rows), {}, {}, 0);
  result |= nvshmemx::tile_collective_wait_block<kPush>(kWorld, 0);
  result |= nvshmemx::tile_put_block<T, T, NoMask, nvshmemx::PEER_PUSH_NBI>(rows(src, 0, 1), rows(dst, 1, 1),
                                                                            {}, {}, next, 0);
  if (threadIdx.x == 0) {
    result |= nvshmemx::tile_get<T, T, Pair, nvshmemx::REMOTE_PULL_NBI>(
        rows(src, 2, 1), rows(dst, 2, 1), Pair(2, 0), Pair(m.rows, m.columns - 1), next, 0);
  }
  nvshmemx_barrier_all_block();
  atomicOr(status, result);
}

__global__ void mistakes(float* dst, const float* src, int* accepted) {
  auto to = row_major(dst, 1, 3, 3);
  auto from = row_major(src, 1, 2, 2);
  using T = decltype(to);
  const int statuses[] = {
      nvshmemx::tile_put<T, T, NoMask, nvshmemx::PEER_PUSH_NBI>(from, to, {}, {}, 0, 1),
      nvshmemx::tile_allgather<T, T, NoMask, kPush>(kWorld, from, to, {}, {}, 0),
      nvshmemx::tile_broadcast<T, T, NoMask, kPull>(kWorld, from, to, {}, {}, 0),
      nvshmemx::tile_sum_allreduce<T, T, NoMask, kTwoShots>(kWorld, from, to, {}, {}, 0),
      nvshmemx::tile_sum_allreduce<T, T, NoMask, kTwoShots>(kWorld, from, to, {}, {}, nvshmem_n_pes(), 0),
      nvshmemx::tile_sum_allreduce<T, T, NoMask, kPush>(kWorld, from, to, {}, {}, 0, 0),
      nvshmemx::tile_collective_wait<kPush>(kWorld, 1),
  };
  for (const int status : statuses) *accepted += status == NVSHMEMX_ERROR_INVALID_VALUE ? 0 : 1;
}

template <class Kernel, class... Arguments>
int status_of(unsigned threads, Kernel kernel, Arguments... arguments) {
  const Buffer<int> status(Memory::local, 1);
  status.write({0});
  run({.threads = threads}, kernel, arguments..., status.data());
  return status.read()[0];
}

}  // namespace

int reduce_to_many_roots(float* dst, const float* src, Matrix matrix, int rows_each) {
  const int first = nvshmem_my_pe() * rows_each;
  const int64_t rows = std::min(rows_each, matrix.rows - first);
  const auto to = row_major(dst, rows, int64_t{matrix.columns}, matrix.columns);
  const auto from = row_major(src + first * matrix.columns, rows, int64_t{matrix.columns}, matrix.columns);
  // PE 1 wants nothing.
  const int root = nvshmem_my_pe() == 1 ? nvshmem_n_pes() : nvshmem_my_pe();
  return status_of(96, many_roots<std::remove_const_t<decltype(to)>>, to, from, root);
}

int reduce_in_tiles(Reduction how, __nv_bfloat16* dst, const __nv_bfloat16* src, Matrix matrix) {
  return status_of(32, in_tiles, how, dst, src, matrix);
}

int gather_parts(float* dst, const float* src, Matrix part, Matrix whole, bool column_major) {
  const auto tensor = [&](const float* first, Matrix m) {
    return Plain(const_cast<float*>(first),
                 {{m.rows, m.columns}, column_major ? Pair(1, m.rows) : Pair(m.columns, 1)});
  };
  return status_of(128, gather, tensor(dst, whole), tensor(src, part));
}

int broadcast_put_and_get(float* dst, const float* src, Matrix matrix) {
  return status_of(40, one_sided, dst, src, matrix);
}

int accepted_mistakes(float* dst, const float* src) { return status_of(1, mistakes, dst, src); }

}  // namespace heddle::test
