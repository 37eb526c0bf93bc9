// The stream kernels of the collectives. The host has checked the call and chosen, so each block only opens
// its channel and runs one algorithm on its part of the message.
#pragma once

#include <heddle/collectives.cuh>

#include "host/kernels/collectives/any_operator.cuh"
#include "host/kernels/collectives/kernel_call.hpp"
#include "host/kernels/collectives/through_scratch.cuh"

namespace heddle::host {

#define HEDDLE_STREAM_KERNEL __global__ void __launch_bounds__(kStreamThreads, 2)

using MappedRoutes = Routes<route::mapped, NoStaging>;
using AllRoutes = Routes<route::all, detail::StreamStaging>;

HEDDLE_DEVICE AllRoutes all_routes(const KernelCall& call) {
  extern __shared__ __align__(128) char stream_staging[];
  return {{{stream_staging, call.staging_bytes}}};
}

template <abi::Kind kKind, class T, class Op = detail::NoOperator>
HEDDLE_DEVICE detail::Collective<kKind, T, T*, const T*, Op> collective_of(const KernelCall& call) {
  Op op{};
  if constexpr (meta::is_same_v<Op, detail::AnyOperator>) op = {call.op, call.type, call.shape.size};
  const detail::Share share{instr::block_in_grid(), instr::blocks_in_grid()};
  const uint64_t first = call.part_bytes * share.index;
  return {static_cast<T*>(call.dst),
          static_cast<const T*>(call.src),
          call.bytes / sizeof(T),
          op,
          call.root,
          {call.count, call.element_bytes, 1, call.type, abi::Scope::stream},
          share,
          {first / sizeof(T), detail::least(call.part_bytes, call.bytes - first) / sizeof(T)}};
}

HEDDLE_DEVICE detail::Members members_of_block(const KernelCall& call) {
  if (instr::block_in_grid() == 0) return {Team(call.team, call.channel), call.shape};
  const uint32_t index = call.channel + instr::block_in_grid();
  return {Team(call.team, static_cast<int>(abi::kChannels + index)),
          call.shape,
          {call.stream_cell + index * 2 * call.stream_rows * call.shape.size, call.stream_rows}};
}

template <class Rounds, class C>
HEDDLE_DEVICE abi::Route route_of(const Rounds& rounds, const C& c, abi::Algorithm algorithm) {
  using T = typename C::Element;
  using Op = typename C::Operator;
  if (!detail::takes_any_route(algorithm)) return detail::mapped_route_of(rounds, c, algorithm);
  detail::Demand demand = detail::demand_of<T, Op>(arguments_of(c), rounds.size(), abi::Scope::stream);
  if (algorithm == abi::Algorithm::through_scratch) demand.end = 0;
  if constexpr (meta::is_same_v<Op, detail::AnyOperator>)
    demand.fits_switch &= abi::switch_reduces(c.op.type, c.op.id);
  if constexpr (meta::is_same_v<decltype(rounds.routes()), const MappedRoutes&>) {
    return detail::mapped_route<MappedRoutes>(rounds.members(), demand);
  } else {
    return choose_route(rounds.routes(), rounds.members(), demand, call_of(c, algorithm));
  }
}

/// Calls `run(rounds)` on the block's channel.
template <class RouteSet, class Run>
HEDDLE_DEVICE void on_open_channel(const KernelCall& call, RouteSet routes, Run run) {
  detail::adopt_state(call.state, Block::rank(), Block::size());
  Block::sync();
  detail::assume_initialized();
  const detail::Members members = members_of_block(call);
  instr::await_earlier_kernels();
  if (call.hands_on_at_once) instr::admit_next_kernel();
  detail::Rounds<detail::StreamBlock, RouteSet> rounds({}, members, routes,
                                                       instr::load(&members.team().progress()));
  rounds.open();
  run(rounds);
  rounds.confirm_claim();
  rounds.close();
}

/// The same once the call has begun.
template <class RouteSet, class C, class Run>
HEDDLE_DEVICE void on_channel(const KernelCall& call, RouteSet routes, const C& c, abi::Algorithm algorithm,
                              Run run) {
  on_open_channel(call, routes, [&](auto& rounds) {
    begin_on(route_of(rounds, c, algorithm), rounds, c, algorithm);
    run(rounds);
  });
}

template <class Algorithm, abi::Kind kKind, class T, class Op = detail::NoOperator>
HEDDLE_DEVICE void run_mapped(const KernelCall& call) {
  auto c = collective_of<kKind, T, Op>(call);
  on_channel(call, MappedRoutes{}, c, Algorithm::id, [&](auto& rounds) {
    if constexpr (Algorithm::id != abi::Algorithm::one_shot && Algorithm::id != abi::Algorithm::two_shot)
      rounds.assume_regular();
    Algorithm::run(rounds, c);
  });
}

/// `Algorithm` is direct or pull, and goes through scratch if the host has given some.
template <class Algorithm, class RouteSet, class C>
HEDDLE_DEVICE void run_direct(const KernelCall& call, RouteSet routes, const C& c) {
  on_open_channel(call, routes, [&](auto& rounds) {
    Scratch scratch{call.scratch + uint64_t{call.scratch_bytes} * c.share.index, call.scratch_bytes};
    auto algorithm = scratch.bytes != 0 ? abi::Algorithm::through_scratch : abi::Algorithm::direct;
    const abi::Route route = route_of(rounds, c, algorithm);
    if constexpr (detail::kMayShoot<Algorithm, RouteSet>) {
      if (route == abi::Route::network && detail::network::Shots::is_short(rounds.members(), c)) {
        algorithm = detail::network::Shots::id;
        if (call.op != abi::Operator::premultiplied_sum) scratch.bytes = 0;  // a shot takes any buffers
      }
    }
    begin_on(route, rounds, c, algorithm);
    if constexpr (!RouteSet::kAll) rounds.assume_regular();
    through_scratch<Algorithm>(rounds, c, scratch, call.factor);
  });
}

template <class Algorithm, abi::Kind kKind, class T, class Op = detail::NoOperator>
HEDDLE_STREAM_KERNEL mapped_kernel(const __grid_constant__ KernelCall call) {
  run_mapped<Algorithm, kKind, T, Op>(call);
}

template <abi::Kind kKind, class T, class Op = detail::NoOperator>
HEDDLE_STREAM_KERNEL scratch_kernel(const __grid_constant__ KernelCall call) {
  const auto c = collective_of<kKind, T, Op>(call);
  if constexpr (kKind == abi::Kind::reduce) {
    // A pair pulls as few bytes as it would send, and so spares a release and the copy out.
    if (call.shape.size == 2 && (call.shape.routes & abi::kMulticastData) == 0)
      return run_direct<Pull>(call, MappedRoutes{}, c);
  }
  run_direct<Direct>(call, MappedRoutes{}, c);
}

using StreamOneShot = OneShotBy<8>;

/// The forms that hold one collective of mapped members.
template <abi::Kind kKind, class T, class Op = detail::NoOperator>
Kernel mapped_kernel_for(Form form) {
  if constexpr (abi::row_of(kKind).has_one_message()) {
    if (form == Form::two_shot) return mapped_kernel<TwoShot, kKind, T, Op>;
  }
  if (form == Form::one_shot) return mapped_kernel<StreamOneShot, kKind, T, Op>;
  if (form == Form::mapped_direct) return mapped_kernel<Direct, kKind, T, Op>;
  return form == Form::mapped_scratch ? scratch_kernel<kKind, T, Op> : nullptr;
}

}  // namespace heddle::host
