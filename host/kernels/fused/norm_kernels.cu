#define HEDDLE_STATE_BY_ARGUMENT

#include <heddle/abi/norm_alignment.hpp>
#include <heddle/fused/row_norm.cuh>

#include "host/kernels/collectives/kernels.cuh"
#include "host/kernels/collectives/short_rounds.cuh"
#include "host/kernels/collectives/short_scratch.cuh"
#include "host/kernels/collectives/short_two_shots.cuh"
#include "host/kernels/fused/batch_norm.cuh"
#include "host/kernels/fused/norm_kernels.hpp"

namespace heddle::host {
namespace {

using detail::kRun;
using detail::Magnitudes;
using detail::RowFactors;
using detail::RowNorm;
using detail::RunNorm;
template <class T>
using Sums = detail::Collective<abi::Kind::reduce, T, T*, const T*, Sum>;

static_assert(kNormRun == kRun);

template <class T>
HEDDLE_DEVICE NormRows<T> rows_of(const NormWork& work) {
  return instr::bit_cast<NormRows<T>>(work.rows);
}

/// Through the mailbox, a block's sums lie in shared memory.
template <class T>
HEDDLE_DEVICE T* shared_sums() {
  extern __shared__ __align__(128) char stream_staging[];
  return reinterpret_cast<T*>(stream_staging);
}

template <class T>
HEDDLE_DEVICE RowNorm<T> part_of_block(const NormWork& work, const NormRows<T>& rows, int token, int tokens,
                                       bool aligned) {
  const int first_run = static_cast<int>(blockIdx.x % work.blocks_in_row) * work.runs_in_block;
  const int runs = detail::least(detail::runs_in(rows.hidden) - first_run, work.runs_in_block);
  return {rows, token, tokens, first_run, runs, shared_sums<T>(), aligned};
}

/// The sum for a part, whose length is known only once its operands have been fetched.
template <class T>
HEDDLE_DEVICE Sums<T> sums_for(const RowNorm<T>& part) {
  const uint32_t count = instr::only_after(part.fetch_ahead(), part.elements());
  return {shared_sums<T>(), part.rows().in + part.first_element(), count, {}, 0, {}};
}

/// Each warp tells the magnitudes of its runs to all blocks of the row. They have no sign, so that bit says
/// that they have come. `tend` is that of a wait for blocks.
template <class T, class Tend>
HEDDLE_DEVICE void norm_with_neighbours(const NormWork& work, const RowNorm<T>& norm, Tend tend) {
  constexpr uint64_t kCome = uint64_t{1} << 63;
  const auto parts_of = [&](uint32_t block) { return work.row_parts + block * abi::kMostRowParts; };
  const uint32_t first_block = blockIdx.x - blockIdx.x % work.blocks_in_row;
  norm.add_residual([&](int run, Magnitudes magnitudes) {
    if (static_cast<int>(Warp::rank()) < work.blocks_in_row)
      instr::store_relaxed(parts_of(first_block + Warp::rank()) + run,
                           instr::bit_cast<uint64_t>(magnitudes) | kCome);
  });
  __shared__ RowFactors factors;
  if (threadIdx.x < kWarpSize) {
    const auto found = detail::factors_of(norm.rows(), [&](uint32_t run) {
      uint64_t* const part = parts_of(blockIdx.x) + run;
      uint64_t seen = 0;
      detail::poll_until([&] { return (seen = instr::load_relaxed(part)) != 0; }, tend);
      instr::store_relaxed(part, uint64_t{0});
      return instr::bit_cast<Magnitudes>(seen & ~kCome);
    });
    if (threadIdx.x == 0) factors = found;
  }
  FlatBlock::sync();
  norm.write_out([&](int /*row*/) { return factors; });
}

HEDDLE_OUTLINE uint32_t tend_blocks_apart(const abi::State& state, int team, uint32_t since) {
  detail::adopt_state(state);
  return detail::tend_wait(since, [&] { return detail::WaitFor<abi::Awaited::blocks>{team}; });
}

template <class T>
HEDDLE_DEVICE void finish_rows(const NormWork& work, const RowNorm<T>& norm, const abi::State& state,
                               int team) {
  if (work.blocks_in_row == 1) return norm.run_on_rows();
  norm_with_neighbours(work, norm, [&](uint32_t since) { return tend_blocks_apart(state, team, since); });
}

template <class T, int kMost, bool kAligned, abi::Algorithm kAlgorithm>
HEDDLE_STREAM_KERNEL short_kernel(const __grid_constant__ NormCall<ShortCall> given) {
  const NormRows<T> rows = rows_of<T>(given.work);
  const int token = static_cast<int>(blockIdx.x) / given.work.blocks_in_row * given.work.batch_rows;
  const RowNorm<T> part = part_of_block(given.work, rows, token,
                                        detail::least(given.work.batch_rows, rows.tokens - token), kAligned);
  ShortRounds<kMost, kAligned ? kLeastPolled<kMost> : 1> rounds(given.call);
  Sums<T> sums = sums_for(part);
  rounds.next_round();
  const auto count = static_cast<uint32_t>(sums.count);
  if constexpr (kAlgorithm == abi::Algorithm::one_shot) {
    detail::ShortShot::run(rounds, sums, count, [&] { rounds.record_call(); });
  } else {
    sum_in_two_shots(rounds, sums.sink, sums.source, count);
  }
  rounds.close();
  instr::admit_next_kernel();
  finish_rows(given.work, part, given.call.state, given.call.team);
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
      const RowNorm<T> part =
          part_of_block(given.work, rows, token, 1, detail::is_in_eights(rows, shared_sums<T>()));
      TwoShot::run(rounds, sums_for(part));
      finish_rows(given.work, part, given.call.state, given.call.team);
    }
  });
}

/// Calls `visit(first_token, tokens)` for the batches of this block's rows.
template <class Visit>
HEDDLE_DEVICE void for_batches(const NormWork& work, Visit visit) {
  const uint32_t each = work.rows.tokens / gridDim.x;
  const auto first_of = [&](uint32_t block) {
    return static_cast<int>(block * each + detail::least(block, work.rows.tokens - each * gridDim.x));
  };
  const int end = first_of(blockIdx.x + 1);
  HEDDLE_NO_UNROLL
  for (int first = first_of(blockIdx.x), tokens = 0; first < end; first += tokens) {
    tokens = detail::least(work.batch_rows, end - first);
    visit(first, tokens);
  }
}

/// Each member sums a slice of a batch into the scratch of all, which then need no more of each other.
template <class T, int kMost, bool kAligned>
HEDDLE_STREAM_KERNEL sliced_kernel(const __grid_constant__ NormCall<ShortCall> given) {
  const NormRows<T> rows = rows_of<T>(given.work);
  ScratchSteps<kMost, kAligned> steps(given.call);
  for_batches(given.work, [&](int first, int tokens) {
    const Shares slices =
        Shares::slices(reinterpret_cast<const char*>(rows.in + static_cast<size_t>(first) * rows.hidden),
                       tokens * rows.hidden * sizeof(T), given.call.size);
    steps.offer(slices);
    steps.meet(true);
    steps.template sum<T>(slices, [&](uint32_t at, const auto& sum) {
      steps.store_to_all(given.call.rank * slices.length + at, sum);
    });
    steps.meet(true);
    norm_batch(rows, first, tokens, kAligned, [&](const RunNorm<T>& run, int at) {
      return run.load(reinterpret_cast<const T*>(steps.scratch()) + at);
    });
  });
  steps.close();
}

/// A pair pulls as few bytes as it would in slices, and so spares a release.
template <class T, bool kAligned>
HEDDLE_STREAM_KERNEL pair_kernel(const __grid_constant__ NormCall<ShortCall> given) {
  const NormRows<T> rows = rows_of<T>(given.work);
  ScratchSteps<2, kAligned> steps(given.call);
  const auto* const others = reinterpret_cast<const T*>(steps.scratch_of(1 - given.call.rank));
  for_batches(given.work, [&](int first, int tokens) {
    const T* const own = rows.in + static_cast<size_t>(first) * rows.hidden;
    steps.offer_to_all(reinterpret_cast<const char*>(own), tokens * rows.hidden * sizeof(T));
    steps.meet(true);
    norm_batch(rows, first, tokens, kAligned, [&](const RunNorm<T>& run, int at) {
      return detail::add<T>(run.load(own + at), run.load(others + at));
    });
    steps.meet(false);  // the scratch is read before the next batch or call fills it
  });
  steps.close();
}

template <class T>
HEDDLE_STREAM_KERNEL scratch_kernel(const __grid_constant__ NormCall<KernelCall> given) {
  const NormRows<T> rows = rows_of<T>(given.work);
  on_norm_channel(given.call, all_routes(given.call), abi::Algorithm::through_scratch, [&](auto& rounds) {
    T* const scratch =
        reinterpret_cast<T*>(given.call.scratch + size_t{given.call.scratch_bytes} * blockIdx.x);
    for_batches(given.work, [&](int first, int tokens) {
      const auto count = static_cast<uint64_t>(tokens) * rows.hidden;
      copy_locally(scratch, rows.in + static_cast<size_t>(first) * rows.hidden, count * sizeof(T));
      rounds.note_writes();
      Direct::run(rounds, Sums<T>{scratch, scratch, count, {}, 0, {}});
      norm_batch(rows, first, tokens, detail::is_in_eights(rows, scratch),
                 [&](const RunNorm<T>& run, int at) { return run.load(scratch + at); });
    });
  });
}

template <class T, int kMost, bool kAligned>
ShortNormKernel short_kernel_of(abi::Algorithm algorithm) {
  using Algorithm = abi::Algorithm;
  if constexpr (kMost > 2) {
    if (algorithm == Algorithm::two_shot) return short_kernel<T, kMost, kAligned, Algorithm::two_shot>;
    if (algorithm == Algorithm::through_scratch) return sliced_kernel<T, kMost, kAligned>;
  }
  return algorithm == Algorithm::one_shot ? short_kernel<T, kMost, kAligned, Algorithm::one_shot> : nullptr;
}

template <class T>
ShortNormKernel short_kernel_of(abi::Algorithm algorithm, int members, bool aligned) {
  if (algorithm == abi::Algorithm::through_scratch && members == 2)
    return aligned ? pair_kernel<T, true> : pair_kernel<T, false>;
  if (!aligned || members < kLeastPolled<2>) return short_kernel_of<T, 8, false>(algorithm);
  if (members <= 2) return short_kernel_of<T, 2, true>(algorithm);
  return members <= 4 ? short_kernel_of<T, 4, true>(algorithm) : short_kernel_of<T, 8, true>(algorithm);
}

template <class T>
NormKernel kernel_of(abi::Algorithm algorithm) {
  return algorithm == abi::Algorithm::two_shot ? two_shot_kernel<T> : scratch_kernel<T>;
}

}  // namespace

ShortNormKernel short_norm_kernel(abi::Type type, abi::Algorithm algorithm, int members, bool aligned) {
  return type == abi::Type::f16 ? short_kernel_of<__half>(algorithm, members, aligned)
                                : short_kernel_of<__nv_bfloat16>(algorithm, members, aligned);
}

NormKernel norm_kernel(abi::Type type, abi::Algorithm algorithm) {
  return type == abi::Type::f16 ? kernel_of<__half>(algorithm) : kernel_of<__nv_bfloat16>(algorithm);
}

}  // namespace heddle::host
