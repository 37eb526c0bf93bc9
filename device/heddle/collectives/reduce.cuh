// Reduce and reducescatter.
//   one shot  Send the message (reducescatter: each member's block) through the mailbox; combine what
//   arrives. two shot  Reduce only: the same for one slice per member, then pass the slices on. direct Meet,
//   so that every source is ready. Combine this member's slice of all sources, and write it to
//             every destination (reducescatter: to its own). Meet.
#pragma once
#ifdef __CUDACC_RTC__  // NVRTC takes generic lambdas only in a system header
# 9 "heddle/collectives/reduce.cuh" 3
#endif

#include <heddle/collectives/shots.cuh>

namespace heddle {
namespace detail {

/// The type in which T is combined. Types that give the same bits share one, and with it their code.
template <class T, class Op, class = void>
struct Combined {
  using type = T;
};
template <class T, class Op>
struct Combined<T, Op,
                meta::enable_if_t<is_builtin<Op> && meta::is_integral_v<T> && !meta::is_same_v<T, bool> &&
                                  sizeof(T) <= 8>> {
  using Unsigned = instr::Word<is_bitwise<Op> ? 1 : sizeof(T)>;
  static constexpr bool kOrdersSigned =
      meta::is_signed_v<T> && (Op::id == abi::Operator::min || Op::id == abi::Operator::max);
  using type = meta::conditional_t<kOrdersSigned, meta::make_signed_t<Unsigned>, Unsigned>;
};

template <class T, class Group, class Route, class Op>
HEDDLE_DEVICE void reduce_direct(Group group, Direct<Route>& job, bool scatter, Op op) {
  meet(group, job);  // every source is written, and every destination free
  auto* dst = reinterpret_cast<T*>(job.dst);
  const auto* src = reinterpret_cast<const T*>(job.src);
  const uint64_t count = job.bytes / sizeof(T);
  const Range own =
      scatter ? Range{0, count} : share_of(job.x.rank(), job.x.size()).cut({0, count}, sizeof(T));
  const Range part = job.share.cut(own, sizeof(T));
  if (scatter) {
    job.route.reduce(group, job.x, dst + part.first,
                     src + static_cast<uint32_t>(job.x.rank()) * count + part.first, part.count, op);
  } else {
    job.route.reduce_to_all(group, job.x, dst + part.first, src + part.first, part.count, op);
  }
  complete_moves(group, job);  // also: no member still reads this one's source
}

/// `request` is of either kind, and `T` is a Combined type.
template <Half kHalf, class T, class Group, class Op, class Stage>
HEDDLE_DEVICE bool reduce_as(Group group, Team team, Request request, Op op, Stage staging) {
  constexpr bool kFitsLines = kFitsOneWord<T> && sizeof(T) <= kLinePayload;
  request.op = operator_of<Op>;
  request.fits_lines = kFitsLines;
  request.fits_switch = kSwitchReduces<T, Op> && !(is_float<T> && state().deterministic);
  const bool scatter = request.kind == abi::Kind::reducescatter;

  const auto direct = [&](auto& run) {
    run.commit(2);
    run.template run_direct<kSwitchReduces<T, Op>>(
        request, [&](auto& job) { reduce_direct<T>(run.group, job, scatter, op); });
  };
  if constexpr (kFitsLines) {
    const auto shots = [&](auto mailbox, auto& run, const Request& small) {
      const auto bytes = static_cast<uint32_t>(small.bytes());
      const Parts destination = message_parts(run, small.dst, bytes);
      const Ticket round =
          open_shot(mailbox, run,
                    scatter ? Parts::each(small.src, bytes, bytes * static_cast<uint32_t>(run.x.size()))
                            : destination.at(small.src));
      mailbox.template reduce<T>(run.group, run.x, destination, op);
      close_shots(mailbox, run.group, round, destination);
    };
    return run_collective<kHalf>(group, team, request, staging, shots, direct);
  } else {
    return run_collective<kHalf>(group, team, request, staging, NoShots{}, direct);
  }
}

template <Half kHalf, abi::Kind kKind, class T, class Element, class Group, class Op, class Stage>
HEDDLE_OUTLINE bool reduce_half(Group group, Team team, abi::Type type, void* dst, const void* src,
                                uint64_t count, Op op, Stage staging) {
  return reduce_as<kHalf, T>(group, team, Request::of<Element>(kKind, type, dst, src, count), op, staging);
}

template <abi::Kind kKind, class T, class Element, class... Arguments>
HEDDLE_DEVICE void reduce_call(Arguments... arguments) {
  if (!reduce_half<Half::usual, kKind, T, Element>(arguments...))
    reduce_half<Half::rest, kKind, T, Element>(arguments...);
}

}  // namespace detail

/// dst[i] on every member = the members' src[i], combined in team order by `op`: a built-in operator or any
/// associative functor. Both buffers are symmetric; they are equal or apart. All members get the same bits.
template <class Group, class T, class Op = Sum, class Stage = FileStaging>
HEDDLE_DEVICE void reduce(Group group, Team team, T* dst, const T* src, size_t count, Op op = {},
                          Stage staging = {}) {
  detail::reduce_call<abi::Kind::reduce, typename detail::Combined<T, Op>::type, detail::LayoutOf<T>>(
      group, team, type_of<T>, dst, src, count, op, staging);
}

/// Member j's `dst` = block j, of `count` elements, of the members' `src`, combined in team order.
/// `src` is symmetric. `dst` is any local memory, or this member's own block of `src`.
template <class Group, class T, class Op = Sum, class Stage = FileStaging>
HEDDLE_DEVICE void reducescatter(Group group, Team team, T* dst, const T* src, size_t count, Op op = {},
                                 Stage staging = {}) {
  detail::reduce_call<abi::Kind::reducescatter, typename detail::Combined<T, Op>::type, detail::LayoutOf<T>>(
      group, team, type_of<T>, dst, src, count, op, staging);
}

}  // namespace heddle
