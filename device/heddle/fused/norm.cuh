// All-reduce, residual and RMSNorm of one token, by a block.
#pragma once

#include <heddle/abi/norm_alignment.hpp>
#include <heddle/channel/grid_meeting.cuh>
#include <heddle/collectives/reduce.cuh>
#include <heddle/fused/held_norm.cuh>
#include <heddle/fused/row_norm.cuh>

namespace heddle {

/// Does to row `token` what NormRows describes, and returns with the block synchronised. The block is
/// whole warps. Up to 8 mapped members take one round of the mailbox, if the row fits; others a `reduce`.
///
/// `sums` is room for a row: best in shared memory, and symmetric if the members do not map each other. If
/// both it and `rows.in` are symmetric, that `reduce` may sum in the switch, and so in another order.
template <class RouteSet, class T>
HEDDLE_DEVICE void all_reduce_norm(Channel<Block, RouteSet>& channel, const NormRows<T>& rows, int token,
                                   T* sums) {
  using namespace detail;
  static_assert(type_of<T> == abi::Type::bf16 || type_of<T> == abi::Type::f16,
                "rows are __nv_bfloat16 or __half");
  abi::Call call = call_of(abi::Kind::reduce, abi::Scope::block);
  call.type = type_of<T>;
  call.op = abi::Operator::sum_and_norm;
  call.count = static_cast<uint64_t>(rows.hidden);
  call.pe = rows.tokens;
  require_whole_warps(call, channel.team());
  if (kChecks && HEDDLE_UNLIKELY(token < 0 || token >= rows.tokens))
    fail(abi::Fault::invalid_token, call, channel.team().handle(), int64_t{token});
  if (kChecks && HEDDLE_UNLIKELY(rows.hidden < 1 || rows.hidden > kMostHidden))
    fail(abi::Fault::invalid_hidden, call, channel.team().handle(), int64_t{rows.hidden});
  if (kChecks && HEDDLE_UNLIKELY(rows.lacks_a_buffer()))
    fail(abi::Fault::missing_buffer, call, channel.team().handle(), 0);

  const int runs = runs_in(rows.hidden);
  const bool aligned = is_in_eights(rows, sums) && is_in_eights(rows, rows.in);
  auto& rounds = channel.rounds();
  Block::sync();  // any thread may have written the input
  if (HEDDLE_UNLIKELY(!RowShots<T, meta::decay_t<decltype(rounds)>>::serve(rounds, runs))) {
    const RowNorm<T> norm(rows, token, 1, 0, runs, sums, aligned);
    // Not `reduce`, whose short form would be prepared ahead of this branch.
    run_long_on<Automatic>(channel, collective_of<abi::Kind::reduce>(sums, rows.in + norm.first_element(),
                                                                     rows.hidden, 0, Sum{}));
    return norm.run_on_rows();
  }
  call.algorithm = abi::Algorithm::values;
  call.route = mapped_route<RouteSet>(rounds.members(), {0, true, false, true});
  norm_in_registers(rounds, call, rows, token, sums, aligned);
}

}  // namespace heddle
