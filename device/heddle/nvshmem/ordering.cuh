// NVSHMEM's fence, quiet and flush, for a thread or a whole group.
#pragma once

#include <heddle/nvshmem/loan.cuh>
#include <heddle/rma/ordering.cuh>

namespace heddle::nvshmem {
namespace {

/// Every thread fences, since any of them may send what follows.
template <class Group>
HEDDLE_DEVICE void fence(Group group) {
  await_lent(group, Stage::delivered);  // the engines keep no order
  if constexpr (Group::scope != abi::Scope::thread) group.sync();
  heddle::fence();
}

template <class Group>
HEDDLE_DEVICE void quiet(Group group) {
  await_lent(group, Stage::delivered);
  if constexpr (Group::scope == abi::Scope::thread) return heddle::quiet();
  group.sync();
  if (FileRoutes::kNetwork && HEDDLE_UNLIKELY(detail::state().network != nullptr)) {
    if (group.rank() == 0) detail::network::quiet();
    group.sync();
  }
  heddle::quiet(Routes<route::mapped>{});
}

/// Any other put than an engine's has read its source when it returns.
template <class Group>
HEDDLE_DEVICE void flush(Group group) {
  await_lent(group, Stage::source_read);
  group.sync();
}

}  // namespace
}  // namespace heddle::nvshmem
