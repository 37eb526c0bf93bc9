#include "tests/collectives/driver/host_calls.hpp"

#include <nvshmem_host.h>

#include <stdexcept>

#include "tests/collectives/driver/names.hpp"

namespace heddle::test {
namespace {

using abi::Operator;
using abi::Type;

// One overload for each signature, so that a name costs the compiler no more than a forwarding call.
template <class T>
int forward(int (*call)(int, T*, const T*, size_t), const Step& s, cudaStream_t /*unused*/) {
  return call(s.team, reinterpret_cast<T*>(s.dst), reinterpret_cast<T*>(s.src), s.count);
}
template <class T>
int forward(int (*call)(int, T*, const T*, size_t, cudaStream_t), const Step& s, cudaStream_t stream) {
  return call(s.team, reinterpret_cast<T*>(s.dst), reinterpret_cast<T*>(s.src), s.count, stream);
}
template <class T>
int forward(int (*call)(int, T*, const T*, size_t, int), const Step& s, cudaStream_t /*unused*/) {
  return call(s.team, reinterpret_cast<T*>(s.dst), reinterpret_cast<T*>(s.src), s.count, s.root);
}
template <class T>
int forward(int (*call)(int, T*, const T*, size_t, int, cudaStream_t), const Step& s, cudaStream_t stream) {
  return call(s.team, reinterpret_cast<T*>(s.dst), reinterpret_cast<T*>(s.src), s.count, s.root, stream);
}
template <class T>
int forward(int (*call)(int, T*, const T*, ptrdiff_t, ptrdiff_t, size_t), const Step& s,
            cudaStream_t /*unused*/) {
  return call(s.team, reinterpret_cast<T*>(s.dst), reinterpret_cast<T*>(s.src), s.dst_stride, s.src_stride,
              s.count);
}

template <class Put>
void put_to_members(const Step& s, Put put) {
  for (int rank = 0; rank < nvshmem_team_n_pes(s.team) && s.count != 0; ++rank) {
    put(s.dst + nvshmem_team_my_pe(s.team) * s.src_bytes, s.input, s.src_bytes,
        nvshmem_team_translate_pe(s.team, rank, NVSHMEM_TEAM_WORLD));
  }
}

int forward(int (*call)(int), const Step& s, cudaStream_t /*unused*/) {
  put_to_members(s, nvshmem_putmem_nbi);
  if (s.kind == Kind::sync) nvshmem_quiet();
  return call(s.team);
}
int forward(int (*call)(int, cudaStream_t), const Step& s, cudaStream_t stream) {
  put_to_members(s, [stream](auto... arguments) { nvshmemx_putmem_nbi_on_stream(arguments..., stream); });
  if (s.kind == Kind::sync) nvshmemx_quiet_on_stream(stream);
  return call(s.team, stream);
}

template <auto kFunction>
int call(const Step& step, cudaStream_t stream) {
  return forward(kFunction, step, stream);
}

// clang-format off
#define ENTRY(function, kind, form, type, op) {#function, Kind::kind, Form::form, type, Operator::op, call<function>},
#define BOTH_FORMS(name, kind, type, op) \
  ENTRY(nvshmem_##name, kind, host, type, op) ENTRY(nvshmemx_##name##_on_stream, kind, stream, type, op)
#define MOVES(name, T, unused)                                                                   \
  BOTH_FORMS(name##_alltoall, alltoall, element_type<T>(), none)                                 \
  BOTH_FORMS(name##_broadcast, broadcast, element_type<T>(), none)                               \
  BOTH_FORMS(name##_fcollect, fcollect, element_type<T>(), none)                                 \
  ENTRY(nvshmem_##name##_alltoalls, alltoalls, host, element_type<T>(), none)
#define REDUCTIONS(name, T, verb, op)                                                            \
  BOTH_FORMS(name##verb##_reduce, reduce, element_type<T>(), op)                                 \
  BOTH_FORMS(name##verb##_reducescatter, reducescatter, element_type<T>(), op)

constexpr Named kNames[] = {
    BOTH_FORMS(barrier, barrier, Type::bytes, none)
    BOTH_FORMS(team_sync, sync, Type::bytes, none)
    BOTH_FORMS(alltoallmem, alltoall, Type::bytes, none)
    BOTH_FORMS(broadcastmem, broadcast, Type::bytes, none)
    BOTH_FORMS(fcollectmem, fcollect, Type::bytes, none)
    TEST_MOVED_TYPES(MOVES, 0)
    TEST_REDUCTIONS(REDUCTIONS)
};
// clang-format on

}  // namespace

std::span<const Named> host_names() { return kNames; }

HostCall host_call_for(Kind kind, Form form, Type type, Operator op) {
  for (const Named& named : kNames) {
    const bool any_type = kind == Kind::sync || kind == Kind::barrier;
    if (named.kind == kind && named.form == form && (any_type || named.type == type) &&
        (named.op == Operator::none || named.op == op)) {
      return named.host_call;
    }
  }
  throw std::invalid_argument("this collective has no such host or stream form");
}

}  // namespace heddle::test
