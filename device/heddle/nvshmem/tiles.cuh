// NVSHMEM's tile calls, onto Heddle's. Their algorithm says who calls and who waits, and not which route
// serves: all of them work without the switch.
#pragma once

#include <heddle/nvshmem/names.h>

#include <heddle/collectives/barrier.cuh>
#include <heddle/nvshmem/queries.cuh>
#include <heddle/nvshmem/tensor.hpp>
#include <heddle/rma/tile.cuh>

namespace cutlass {
struct half_t;
struct bfloat16_t;
}  // namespace cutlass

namespace heddle::nvshmem {
// Each file has its own copy, because what these call depends on the file's staging and routes.
namespace {

// clang-format off
template <class T> struct Native { using type = T; };
template <> struct Native<cutlass::half_t> { using type = __half; };
template <> struct Native<cutlass::bfloat16_t> { using type = __nv_bfloat16; };
// clang-format on

template <size_t kIndex, class Tuple>
HEDDLE_DEVICE int64_t entry_or(const Tuple& tuple, [[maybe_unused]] int64_t missing) {
  if constexpr (kIndex < cuda::std::tuple_size<Tuple>::value) {
    return static_cast<int64_t>(cuda::std::get<kIndex>(tuple));
  } else {
    return missing;
  }
}

HEDDLE_DEVICE int as_extent(int64_t extent) {
  return static_cast<int>(detail::least<int64_t>(detail::greatest<int64_t>(extent, 0), HEDDLE_LARGEST_INT));
}

template <class Tensor>
HEDDLE_DEVICE auto tile_of(const Tensor& tensor) {
  using T = typename Native<meta::remove_cv_t<typename Tensor::value_type>>::type;
  return Tile<T>(static_cast<T*>(const_cast<void*>(static_cast<const void*>(tensor.data()))),
                 as_extent(entry_or<0>(tensor.shape(), 1)), as_extent(entry_or<1>(tensor.shape(), 1)),
                 entry_or<0>(tensor.stride(), 1), entry_or<1>(tensor.stride(), 1));
}

/// The arguments that all tile calls have.
template <class Source, class Destination, class Tuple>
struct Operands {
  Source src;
  Destination dst;
  Tuple start;
  Tuple boundary;
  uint64_t flag;

  /// NVSHMEM would leave out all of a third dimension but its first plane.
  HEDDLE_DEVICE bool are_valid() const { return flag == 0 && entry_or<2>(src.shape(), 1) == 1; }
  /// An empty class in place of the coordinates means no mask.
  HEDDLE_DEVICE auto masked_source() const {
    if constexpr (meta::is_empty_v<Tuple>) {
      return tile_of(src);
    } else {
      return tile_of(src).part(0, 0, as_extent(entry_or<0>(boundary, 1) - entry_or<0>(start, 0)),
                               as_extent(entry_or<1>(boundary, 1) - entry_or<1>(start, 0)));
    }
  }
};

template <bool kGet, class Group, class Given>
HEDDLE_DEVICE int transfer_tile(Group group, const Given& given, int pe) {
  if (!given.are_valid()) return NVSHMEMX_ERROR_INVALID_VALUE;
  if constexpr (kGet) get_tile(group, tile_of(given.dst), given.masked_source(), pe);
  if constexpr (!kGet) put_tile(group, tile_of(given.dst), given.masked_source(), pe);
  return NVSHMEMX_SUCCESS;
}

template <nvshmemx::tile_coll_algo_t kAlgorithm, class Group, class Given>
HEDDLE_DEVICE int push_tile(Group group, Team team, const Given& given) {
  if (kAlgorithm != nvshmemx::NVLS_ONE_SHOT_PUSH_NBI || !given.are_valid())
    return NVSHMEMX_ERROR_INVALID_VALUE;
  put_tile_to_all(group, team, tile_of(given.dst), given.masked_source());
  return NVSHMEMX_SUCCESS;
}

/// The members' slots fill the destination along its contiguous dimension first, and then wrap.
template <nvshmemx::tile_coll_algo_t kAlgorithm, class Group, class Given>
HEDDLE_DEVICE int gather_tiles(Group group, Team team, const Given& given) {
  auto dst = tile_of(given.dst);
  auto slot = tile_of(given.src);
  auto src = given.masked_source();
  const bool fits = int64_t{dst.rows} * dst.columns == int64_t{slot.rows} * slot.columns * team_size(team);
  if (kAlgorithm != nvshmemx::NVLS_ONE_SHOT_PUSH_NBI || !given.are_valid() || !fits)
    return NVSHMEMX_ERROR_INVALID_VALUE;
  if (dst.empty()) return NVSHMEMX_SUCCESS;
  if (dst.row_stride == 1 && src.row_stride == 1)
    dst = dst.transposed(), slot = slot.transposed(), src = src.transposed();
  const int64_t before = int64_t{team.rank()} * slot.columns;
  put_tile_to_all(group, team,
                  dst.part(before / dst.columns * slot.rows, before % dst.columns, slot.rows, slot.columns),
                  src);
  return NVSHMEMX_SUCCESS;
}

/// In a pull the members may pass different tiles, and any root: PyTorch passes one that matches nobody.
template <nvshmemx::tile_coll_algo_t kAlgorithm, class Op, class Group, class Given>
HEDDLE_DEVICE int reduce_tiles(Group group, Team team, const Given& given, int root, bool only_for_root) {
  constexpr bool kPushes = kAlgorithm == nvshmemx::NVLS_TWO_SHOT_PUSH_NBI;
  const bool serves =
      kPushes ? root >= 0 && root < team_size(team) : kAlgorithm == nvshmemx::NVLS_ONE_SHOT_PULL_NBI;
  if (!serves || !given.are_valid()) return NVSHMEMX_ERROR_INVALID_VALUE;
  heddle::barrier(group, team);
  if ((kPushes || only_for_root) && team.rank() != root) return NVSHMEMX_SUCCESS;
  auto dst = tile_of(given.dst);
  detail::transfer_tile_with_team<kPushes>(
      group, team, dst, typename decltype(dst)::Source(given.masked_source()), Op{}, FileRoutes{});
  return NVSHMEMX_SUCCESS;
}

/// A pull is complete when it returns. Every thread of a block may wait for it on its own.
template <nvshmemx::tile_coll_algo_t kAlgorithm, class Group>
HEDDLE_DEVICE int await_tiles(Group group, Team team, uint64_t flag) {
  if (flag != 0 || kAlgorithm > nvshmemx::NVLS_TWO_SHOT_PUSH_NBI) return NVSHMEMX_ERROR_INVALID_VALUE;
  if constexpr (kAlgorithm == nvshmemx::NVLS_ONE_SHOT_PULL_NBI) {
    instr::fence_device();  // as in NVSHMEM, so that the caller may tell another block
    group.sync();
  } else {
    heddle::barrier(group, team);
  }
  return NVSHMEMX_SUCCESS;
}

}  // namespace
}  // namespace heddle::nvshmem

// clang-format off
#define HEDDLE_TILE_NAME(Algorithms, name, before, after, ...)                                                \
  template <class Source, class Destination, class Tuple, Algorithms kAlgorithm>                              \
  static HEDDLE_DEVICE int name(HEDDLE_UNPACK before Source src, Destination dst, Tuple start_coord,          \
                                Tuple boundary, HEDDLE_UNPACK after uint64_t flag) {                          \
    const heddle::nvshmem::Operands<Source, Destination, Tuple> given{src, dst, start_coord, boundary, flag}; \
    return heddle::nvshmem::__VA_ARGS__;                                                                      \
  }
#define HEDDLE_TILE_COLLECTIVE(name, after, ...) \
  HEDDLE_TILE_NAME(tile_coll_algo_t, name, (nvshmem_team_t team,), after, __VA_ARGS__)
#define HEDDLE_TILE_REDUCTION(name, after, Op, Group, root, only_for_root) \
  HEDDLE_TILE_COLLECTIVE(name, after, reduce_tiles<kAlgorithm, heddle::Op>(heddle::Group{}, team, given, root, only_for_root))
// NVSHMEM 3.5.19 renamed `allreduce` to `reduce`, and `reduce` to `rooted_reduce`.
#define HEDDLE_TILE_REDUCTIONS(verb, Op, suffix, Group)                                                       \
  HEDDLE_TILE_REDUCTION(verb##_allreduce##suffix, (), Op, Group, NVSHMEM_PE_INVALID, false)                              \
  HEDDLE_TILE_REDUCTION(verb##_allreduce##suffix, (int root,), Op, Group, root, false)                        \
  HEDDLE_TILE_REDUCTION(verb##_reduce##suffix, (), Op, Group, NVSHMEM_PE_INVALID, false)                                 \
  HEDDLE_TILE_REDUCTION(verb##_reduce##suffix, (int root,), Op, Group, root, NVSHMEM_VENDOR_VERSION < 30519)  \
  HEDDLE_TILE_REDUCTION(verb##_rooted_reduce##suffix, (int root,), Op, Group, root, true)
#define HEDDLE_TILE_NAMES(suffix, Group)                                                                      \
  HEDDLE_TILE_NAME(tile_algo_t, tile_put##suffix, (), (int pe,), transfer_tile<false>(heddle::Group{}, given, pe)) \
  HEDDLE_TILE_NAME(tile_algo_t, tile_get##suffix, (), (int pe,), transfer_tile<true>(heddle::Group{}, given, pe))  \
  HEDDLE_TILE_COLLECTIVE(tile_broadcast##suffix, (), push_tile<kAlgorithm>(heddle::Group{}, team, given))     \
  HEDDLE_TILE_COLLECTIVE(tile_allgather##suffix, (), gather_tiles<kAlgorithm>(heddle::Group{}, team, given))  \
  HEDDLE_TILE_REDUCTIONS(tile_sum, Sum, suffix, Group)                                                        \
  HEDDLE_TILE_REDUCTIONS(tile_min, Min, suffix, Group)                                                        \
  HEDDLE_TILE_REDUCTIONS(tile_max, Max, suffix, Group)                                                        \
  template <tile_coll_algo_t kAlgorithm>                                                                      \
  static HEDDLE_DEVICE int tile_collective_wait##suffix(nvshmem_team_t team, uint64_t flag) {                 \
    return heddle::nvshmem::await_tiles<kAlgorithm>(heddle::Group{}, team, flag);                             \
  }

namespace nvshmemx {
HEDDLE_TILE_NAMES(, Thread)
HEDDLE_TILE_NAMES(_warp, Warp)
HEDDLE_TILE_NAMES(_warpgroup, Warpgroup)
HEDDLE_TILE_NAMES(_block, Block)
}  // namespace nvshmemx
// clang-format on
