#define HEDDLE_STATE_BY_ARGUMENT

#include <heddle/algorithms/short_shot.cuh>
#include <heddle/fused/row_norm.cuh>

#include "host/kernels/collectives/kernels.cuh"
#include "host/kernels/collectives/short_rounds.cuh"
#include "host/kernels/fused/norm_kernels.hpp"

namespace heddle::host {
namespace {

using detail::kRun;
using detail::Magnitudes;
using detail::RowNorm;
template <class T>
using Sums = detail::Collective<abi::Kind::reduce, T, T*, const T*, Sum>;

static_assert(kNormRun == kRun);

template <class T>
HEDDLE_DEVICE NormRows<T> rows_of(const NormWork& work) {
  return instr::bit_cast<NormRows<T>>(work.rows);
}

/// What a block that goes through the mailbox has of one row. Its sums lie in shared memory.
template <class T>
struct RowPart {
  HEDDLE_DEVICE RowPart(const NormWork& work, const NormRows<T>& rows, int token)
      : first_run(static_cast<int>(blockIdx.x % work.blocks_in_row) * work.runs_in_block),
        count(detail::least(rows.hidden - first_run * kRun, work.runs_in_block * kRun)),
        norm(rows, token, 1, first_run, detail::runs_in(count), shared_sums()),
        sums{shared_sums(),
             rows.in + (static_cast<size_t>(token) * rows.hidden + first_run * kRun),
             static_cast<uint64_t>(count),
             {},
             0,
             {}} {}

  HEDDLE_DEVICE static T* shared_sums() {
    extern __shared__ __align__(128) char stream_staging[];
    return reinterpret_cast<T*>(stream_staging);
  }

  int first_run;
  int count;
  RowNorm<T> norm;
  Sums<T> sums;
};

/// Each warp tells the magnitudes of its runs to all blocks of the row. They have no sign, so that bit says
/// that they have come. `tend` is that of a wait for blocks.
template <class T, class Tend>
HEDDLE_DEVICE void norm_with_neighbours(const NormWork& work, const RowNorm<T>& norm, Tend tend) {
  constexpr uint64_t kCome = uint64_t{1} << 63;
  const auto parts_of = [&](uint32_t block) { return work.row_parts + block * abi::kMostRowParts; };
  const uint32_t first_block = blockIdx.x - blockIdx.x % work.blocks_in_row;
  norm.template add_residual<1>([&](int /*row*/, int run, Magnitudes magnitudes) {
    if (static_cast<int>(Warp::rank()) < work.blocks_in_row)
      instr::store_relaxed(parts_of(first_block + Warp::rank()) + run,
                           instr::bit_cast<uint64_t>(magnitudes) | kCome);
  });
  __shared__ typename RowNorm<T>::Factors factors;
  if (threadIdx.x < kWarpSize) {
    const auto found = norm.factors_of([&](uint32_t run) {
      uint64_t* const part = parts_of(blockIdx.x) + run;
      uint64_t seen = 0;
      detail::poll_until([&] { return (seen = instr::load_relaxed(part)) != 0; }, tend);
      instr::store_relaxed(part, uint64_t{0});
      return instr::bit_cast<Magnitudes>(seen & ~kCome);
    });
    if (threadIdx.x == 0) factors = found;
  }
  FlatBlock::sync();
  norm.template write_out<1>([&](int /*row*/) { return factors; });
}

HEDDLE_OUTLINE uint32_t tend_blocks_apart(const abi::State& state, int team, uint32_t since) {
  detail::adopt_state(state);
  return detail::tend_wait(since, [&] { return detail::WaitFor<abi::Awaited::blocks>{team}; });
}

template <class T>
HEDDLE_DEVICE void finish_row(const NormWork& work, const RowNorm<T>& norm, const abi::State& state,
                              int team) {
  if (work.blocks_in_row == 1) return norm.run_on_row();
  norm_with_neighbours(work, norm, [&](uint32_t since) { return tend_blocks_apart(state, team, since); });
}

template <class T, int kMost>
HEDDLE_STREAM_KERNEL one_shot_kernel(const __grid_constant__ NormCall<ShortCall> given) {
  const NormRows<T> rows = rows_of<T>(given.work);
  RowPart<T> part(given.work, rows, static_cast<int>(blockIdx.x) / given.work.blocks_in_row);
  ShortRounds<kMost> rounds(given.call);
  const uint32_t fetched = part.norm.fetch_ahead();
  rounds.next_round();
  detail::ShortShot::run(rounds, part.sums, instr::only_after(fetched, part.count));
  rounds.close();
  instr::admit_next_kernel();
  finish_row(given.work, part.norm, given.call.state, given.call.team);
}

/// Calls `run(rounds)` on the block's channel. Sums keep off the switch, whose order is its own.
template <class RouteSet, class Run>
HEDDLE_DEVICE void on_norm_channel(const KernelCall& call, RouteSet routes, abi::Algorithm algorithm,
                                   Run run) {
  on_open_channel(call, routes, [&](auto& rounds) {
    abi::Call described = detail::call_of(abi::Kind::reduce, abi::Scope::stream, call.root);
    described.type = call.type;
    described.op = call.op;
    described.algorithm = algorithm;
    described.last_block = static_cast<uint8_t>(gridDim.x - 1);
    described.count = call.count;
    const detail::Demand demand{0, algorithm == abi::Algorithm::two_shot, false, true};
    if constexpr (RouteSet::kAll) described.route = choose_route(routes, rounds.members(), demand, described);
    if constexpr (!RouteSet::kAll) described.route = detail::mapped_route<RouteSet>(rounds.members(), demand);
    rounds.begin_call(described);
    run(rounds);
  });
}

template <class T>
HEDDLE_STREAM_KERNEL two_shot_kernel(const __grid_constant__ NormCall<KernelCall> given) {
  const NormRows<T> rows = rows_of<T>(given.work);
  on_norm_channel(given.call, MappedRoutes{}, abi::Algorithm::two_shot, [&](auto& rounds) {
    const int step = static_cast<int>(gridDim.x) / given.work.blocks_in_row;
    HEDDLE_NO_UNROLL
    for (int token = static_cast<int>(blockIdx.x) / given.work.blocks_in_row; token < rows.tokens;
         token += step) {
      RowPart<T> part(given.work, rows, token);
      part.sums.part.count = instr::only_after(part.norm.fetch_ahead(), part.count);
      TwoShot::run(rounds, part.sums);
      finish_row(given.work, part.norm, given.call.state, given.call.team);
    }
  });
}

template <class T>
HEDDLE_DEVICE void norm_batch(const NormRows<T>& rows, int first_token, int tokens, const T* sums) {
  constexpr int kAtOnce = 4;
  __shared__ Magnitudes of_runs[kMostBatchRuns];
  __shared__ typename RowNorm<T>::Factors of_rows[kMostBatchRows];
  const int runs = detail::runs_in(rows.hidden);
  const RowNorm<T> norm(rows, first_token, tokens, 0, runs, sums);
  norm.template add_residual<kAtOnce>([&](int row, int run, Magnitudes magnitudes) {
    if (Warp::rank() == 0) of_runs[row * runs + run] = magnitudes;
  });
  Block::sync();
  HEDDLE_NO_UNROLL
  for (const uint32_t row : detail::Turns(threadIdx.x / kWarpSize, blockDim.x / kWarpSize, tokens)) {
    const auto factors = norm.factors_of([&](uint32_t run) { return of_runs[row * runs + run]; });
    if (Warp::rank() == 0) of_rows[row] = factors;
  }
  Block::sync();
  norm.template write_out<kAtOnce>([&](int row) { return of_rows[row]; });
  Block::sync();  // the scratch is read before the next rows are copied in
}

template <class T, class RouteSet>
HEDDLE_DEVICE void norm_through_scratch(const NormCall<KernelCall>& given, RouteSet routes) {
  const NormRows<T> rows = rows_of<T>(given.work);
  on_norm_channel(given.call, routes, abi::Algorithm::through_scratch, [&](auto& rounds) {
    if constexpr (!RouteSet::kAll) rounds.assume_regular();
    T* const scratch =
        reinterpret_cast<T*>(given.call.scratch + size_t{given.call.scratch_bytes} * blockIdx.x);
    const auto first_of = [&](uint32_t block) {
      return static_cast<int>(uint64_t{block} * rows.tokens / gridDim.x);
    };
    const int end = first_of(blockIdx.x + 1);
    HEDDLE_NO_UNROLL
    for (int first = first_of(blockIdx.x); first < end; first += given.work.batch_rows) {
      const int tokens = detail::least(given.work.batch_rows, end - first);
      const auto count = static_cast<uint64_t>(tokens) * rows.hidden;
      copy_locally(scratch, rows.in + static_cast<size_t>(first) * rows.hidden, count * sizeof(T));
      rounds.note_writes();
      Direct::run(rounds, Sums<T>{scratch, scratch, count, {}, 0, {}});
      norm_batch(rows, first, tokens, scratch);
    }
  });
}

template <class T>
HEDDLE_STREAM_KERNEL mapped_scratch_kernel(const __grid_constant__ NormCall<KernelCall> given) {
  norm_through_scratch<T>(given, Routes<route::peer, NoStaging>{});
}

template <class T>
HEDDLE_STREAM_KERNEL any_route_kernel(const __grid_constant__ NormCall<KernelCall> given) {
  norm_through_scratch<T>(given, all_routes(given.call));
}

template <class T>
ShortNormKernel short_kernel_of(int members) {
  return members <= 2 ? one_shot_kernel<T, 2>
                      : (members <= 4 ? one_shot_kernel<T, 4> : one_shot_kernel<T, 8>);
}

template <class T>
NormKernel kernel_of(Form form) {
  if (form == Form::two_shot) return two_shot_kernel<T>;
  return form == Form::mapped_scratch ? mapped_scratch_kernel<T> : any_route_kernel<T>;
}

}  // namespace

ShortNormKernel short_norm_kernel(abi::Type type, int members) {
  return type == abi::Type::f16 ? short_kernel_of<__half>(members) : short_kernel_of<__nv_bfloat16>(members);
}

NormKernel norm_kernel(abi::Type type, Form form) {
  return type == abi::Type::f16 ? kernel_of<__half>(form) : kernel_of<__nv_bfloat16>(form);
}

}  // namespace heddle::host
