// Strided alltoall: meet, write each element where it belongs, meet.
#pragma once

#include <heddle/collectives/operands.cuh>

namespace heddle {
namespace detail {

/// `P` is the ElementPack of the caller's type, and the strides count those.
template <class P>
struct Alltoalls : Copy<abi::Kind::alltoalls, P, P*, const P*> {
  int64_t dst_stride;
  int64_t src_stride;
};

template <class P>
HEDDLE_DEVICE Arguments arguments_of(const Alltoalls<P>& c) {
  return {c.kKind,
          {c.sink, true, c.dst_stride},
          {c.source, true, c.src_stride},
          c.count * sizeof(P),
          sizeof(P),
          c.given.alignment};
}

struct DirectWithStrides : Unnamed {
  static constexpr abi::Algorithm id = abi::Algorithm::direct;

  template <class Rounds, class P>
  HEDDLE_DEVICE static void run(Rounds& rounds, const Alltoalls<P>& c) {
    rounds.enter();  // what a member did with its destination before its call comes first
    HEDDLE_NO_UNROLL
    for (int turn = 1; turn <= rounds.size(); ++turn) {
      const int member = rounds.members().after(turn);
      const Range part = c.part;
      const auto first_of = [&](int block) { return static_cast<int64_t>(c.block(block) + part.first); };
      rounds.mover().put_strided(member, c.sink + first_of(rounds.rank()) * c.dst_stride, c.dst_stride,
                                 c.source + first_of(member) * c.src_stride, c.src_stride, part.count);
    }
    rounds.meet(true);
  }
};

}  // namespace detail

/// `alltoall` between buffers whose elements lie `dst_stride` and `src_stride` elements apart, 1 or more.
/// `dst` is symmetric. The two may interleave, but share no element. Always direct: two system fences.
template <class Group, class T, class Options = FileStaging, class Defaults = FilePolicy>
HEDDLE_DEVICE void alltoalls(Group group, Team team, T* dst, const T* src, ptrdiff_t dst_stride,
                             ptrdiff_t src_stride, size_t count, Options options = {}) {
  using P = detail::ElementPack<T>;
  const detail::Alltoalls<P> c{{reinterpret_cast<P*>(dst),
                                reinterpret_cast<const P*>(src),
                                detail::saturated_bytes(count, sizeof(T)) / sizeof(T),
                                {},
                                0,
                                detail::given_as<T>(count)},
                               dst_stride,
                               src_stride};
  const auto routes = detail::policy_of<Defaults>(options).routes;
  detail::run_collective(group, team, c,
                         Policy<detail::DirectWithStrides, meta::remove_cv_t<decltype(routes)>>{routes});
}

}  // namespace heddle
