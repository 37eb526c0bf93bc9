// All-reduce, residual and RMSNorm of one token, by a block.
#pragma once

#include <heddle/abi/norm_alignment.hpp>
#include <heddle/channel/grid_meeting.cuh>
#include <heddle/collectives/reduce.cuh>
#include <heddle/fused/held_norm.cuh>
#include <heddle/fused/row_norm.cuh>

namespace heddle {
namespace detail {

/// The round of `norm_in_registers`, with which it pairs, taken run by run.
template <class Rounds, class T>
HEDDLE_DEVICE void sum_by_runs(Rounds& rounds, const abi::Call& call, const NormRows<T>& rows, int token,
                               T* sums, bool aligned) {
  const int runs = runs_in(rows.hidden);
  const Turns own_runs(Block::rank() / kWarpSize, Block::size() / kWarpSize, runs);
  rounds.begin_call(call);
  rounds.next_round();
  const RowShots<T, Rounds> shots(rounds, runs);
  HEDDLE_NO_UNROLL
  for (const int run : own_runs) shots.send(run, RunNorm<T>(rows, token, run, aligned).load_input());
  rounds.record_call();
  shots.sum_own_runs();
  HEDDLE_NO_UNROLL
  for (const int run : own_runs) {
    const RunNorm<T> norm(rows, token, run, aligned);
    Eight sum[] = {norm.load_input()};
    shots.receive(sum, run, 0);
    norm.store(sums + run * kRun, sum[0]);
  }
  rounds.end_call();
}

/// Takes any row, and names any mistake. The block has synced.
template <class RouteSet, class T>
HEDDLE_DEVICE void norm_through_sums(Channel<Block, RouteSet>& channel, const abi::Call& call,
                                     const NormRows<T>& rows, int token, T* sums, bool in_one_round) {
  require_whole_warps(call, channel.team());
  if (kChecks && HEDDLE_UNLIKELY(token < 0 || token >= rows.tokens))
    fail(abi::Fault::invalid_token, call, channel.team().handle(), int64_t{token});
  if (kChecks && HEDDLE_UNLIKELY(rows.hidden < 1 || rows.hidden > kMostHidden))
    fail(abi::Fault::invalid_hidden, call, channel.team().handle(), int64_t{rows.hidden});
  if (kChecks && HEDDLE_UNLIKELY(rows.lacks_a_buffer()))
    fail(abi::Fault::missing_buffer, call, channel.team().handle(), 0);

  const bool aligned = is_in_eights(rows, sums) && is_in_eights(rows, rows.in);
  const RowNorm<T> norm(rows, token, 1, 0, runs_in(rows.hidden), sums, aligned);
  if (in_one_round) {
    sum_by_runs(channel.rounds(), call, rows, token, sums, aligned);
  } else {
    // Not `reduce`, whose short form would be prepared ahead of this branch.
    run_long_on<Automatic>(channel, collective_of<abi::Kind::reduce>(sums, rows.in + norm.first_element(),
                                                                     rows.hidden, 0, Sum{}));
  }
  norm.run_on_rows();
}

/// Whether the token's input exists, and is whole aligned eights.
template <class T>
HEDDLE_DEVICE bool input_is_in_eights(const NormRows<T>& rows, int token) {
  static_assert((kMostHidden & (kMostHidden - 1)) == 0);
  return all_of(rows.in != nullptr, number_of(rows.in) % sizeof(Eight) == 0, token >= 0, token < rows.tokens,
                ((static_cast<uint32_t>(rows.hidden) - kEight) & ~uint32_t{kMostHidden - kEight}) == 0);
}

}  // namespace detail

/// Does to row `token` what NormRows describes, and returns with the block synchronised. The block is
/// whole warps. Up to 8 mapped members take one round of the mailbox, if the row fits; others a `reduce`.
/// It is fastest if no thread has more than 16 elements of the row.
///
/// `sums` is room for a row: best in shared memory, and symmetric on a team with only fabric endpoints. If
/// both it and `rows.in` are symmetric, that `reduce` may sum in the switch, and so in another order.
template <class RouteSet, class T>
HEDDLE_DEVICE void all_reduce_norm(Channel<Block, RouteSet>& channel, const NormRows<T>& rows, int token,
                                   T* sums) {
  using namespace detail;
  static_assert(type_of<T> == abi::Type::bf16 || type_of<T> == abi::Type::f16,
                "rows are __nv_bfloat16 or __half");
  auto& rounds = channel.rounds();
  Block::sync();  // any thread may have written the input
  // This load is in flight while the rest is checked.
  const bool has_first = input_is_in_eights(rows, token);
  const Eight first =
      RunNorm<T>(rows, token, static_cast<int>(Block::rank() / kWarpSize), true).load_input(has_first);

  abi::Call call = call_of(abi::Kind::reduce, abi::Scope::block);
  call.type = type_of<T>;
  call.op = abi::Operator::sum_and_norm;
  call.algorithm = abi::Algorithm::values;
  call.route = mapped_route<RouteSet>(rounds.members(), {0, true, false, true});
  call.count = static_cast<uint64_t>(rows.hidden);
  call.pe = rows.tokens;
  const int runs = runs_in(rows.hidden);
  const bool in_one_round = RowShots<T, meta::decay_t<decltype(rounds)>>::serve(rounds.members(), runs);
  const bool is_held =
      all_of(has_first, in_one_round, is_in_eights(rows, rows.in), !rows.lacks_a_buffer(),
             Block::size() % kWarpSize == 0,
             runs <= kHeldRunsOfRow * static_cast<int>(Block::size() / kWarpSize), !rounds.scrub_is_due());
  if (HEDDLE_UNLIKELY(!is_held)) return norm_through_sums(channel, call, rows, token, sums, in_one_round);
  norm_in_registers(rounds, call, rows, token, first);
}

}  // namespace heddle
