// NVSHMEM's host and stream collectives. Each operation erases its types and hands over to host/streams.
#include <heddle/abi/collectives.hpp>
#include <heddle/abi/helpers.hpp>
#include <heddle/abi/type_of.hpp>
#include <heddle/abi/types.hpp>

#include "host/api/boundary.hpp"
#include "host/nvshmem/stamps.hpp"
#include "host/streams/collectives.hpp"
#include "host/streams/order.hpp"

namespace heddle::host::nvshmem {
namespace {

using abi::Kind;
using abi::Operator;
using abi::Type;

void run(const Site& site, const calls::Collective& call) {
  const runtime::Session& session = runtime::ensure_session();
  if (call.kind == Kind::barrier && !site.on_stream) await_noted_work();
  // NVSHMEM's reductions often work on private buffers, and programs rely on that.
  const bool reduces = abi::row_of(call.kind).has(abi::CollectiveRow::kReduces);
  enqueue_collective(call, site.stream(session), reduces ? Buffers::any : Buffers::symmetric);
  if (site.on_stream) return;
  const runtime::diagnosis::AwaitingTeam awaiting(runtime::host_activity(), call.team);
  site.finish(session);
}

/// Out of line, or each of 800 names would get a copy.
[[gnu::noinline]] int collective(const Site& site, Kind kind, int team, void* dest = nullptr,
                                 const void* source = nullptr, size_t count = 0, Type type = Type::bytes,
                                 Operator op = Operator::none, int root = 0, ptrdiff_t dst = 1,
                                 ptrdiff_t sst = 1) {
  return status_of(site.call, [&] {
    run(site, {kind, team, dest, source, count, type, abi::row_of(type).bytes, {op}, root, dst, sst});
  });
}

void meet_all(const Site& site, Kind kind) {
  or_end_job(site.call, [&] { run(site, {kind, NVSHMEM_TEAM_WORLD}); });
}

int barrier(Site site, int team) { return collective(site, Kind::barrier, team); }
int sync(Site site, int team) { return collective(site, Kind::sync, team); }

template <class T>
int broadcast(Site site, int team, T* dest, const T* source, size_t count, int root) {
  return collective(site, Kind::broadcast, team, dest, source, count, type_of<T>, Operator::none, root);
}

template <class T>
int fcollect(Site site, int team, T* dest, const T* source, size_t count) {
  return collective(site, Kind::fcollect, team, dest, source, count, type_of<T>);
}

template <class T>
int alltoall(Site site, int team, T* dest, const T* source, size_t count) {
  return collective(site, Kind::alltoall, team, dest, source, count, type_of<T>);
}

template <class T>
int alltoalls(Site site, int team, T* dest, const T* source, ptrdiff_t dst, ptrdiff_t sst, size_t count) {
  return collective(site, Kind::alltoalls, team, dest, source, count, type_of<T>, Operator::none, 0, dst,
                    sst);
}

template <Operator kOp, class T>
int reduce(Site site, int team, T* dest, const T* source, size_t count) {
  return collective(site, Kind::reduce, team, dest, source, count, type_of<T>, kOp);
}

template <Operator kOp, class T>
int reducescatter(Site site, int team, T* dest, const T* source, size_t count) {
  return collective(site, Kind::reducescatter, team, dest, source, count, type_of<T>, kOp);
}

/// Reductions of complex numbers whose parts are `Part`. A sum is one of twice as many parts.
template <class Part>
struct OfComplex {
  template <Operator kOp>
  struct With {
    static int reduce(Site site, int team, void* dest, const void* source, size_t count) {
      return combine(site, Kind::reduce, team, dest, source, count);
    }
    static int reducescatter(Site site, int team, void* dest, const void* source, size_t count) {
      return combine(site, Kind::reducescatter, team, dest, source, count);
    }
    static int combine(Site site, Kind kind, int team, void* dest, const void* source, size_t count) {
      constexpr Type kComplex = type_of<Part> == Type::f32 ? Type::complex_f32 : Type::complex_f64;
      return kOp == Operator::sum ? collective(site, kind, team, dest, source,
                                               detail::saturated_bytes(count, 2), type_of<Part>, kOp)
                                  : collective(site, kind, team, dest, source, count, kComplex, kOp);
    }
  };
};

}  // namespace
}  // namespace heddle::host::nvshmem

HEDDLE_TEAM_NAMES(HEDDLE_DEFINE)

using heddle::abi::Kind;
using heddle::host::Site;
using heddle::host::nvshmem::meet_all;

void nvshmem_barrier_all() { meet_all(Site(__func__), Kind::barrier); }
void nvshmem_sync_all() { meet_all(Site(__func__), Kind::sync); }
void nvshmemx_barrier_all_on_stream(cudaStream_t stream) { meet_all(Site(__func__, stream), Kind::barrier); }
void nvshmemx_sync_all_on_stream(cudaStream_t stream) { meet_all(Site(__func__, stream), Kind::sync); }
