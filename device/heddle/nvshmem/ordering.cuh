// NVSHMEM's fence, quiet and flush for a whole group.
#pragma once

#include <heddle/rma/ordering.cuh>

namespace heddle::nvshmem {

/// Every thread fences, since any of them may send what follows.
template <class Group>
HEDDLE_DEVICE void fence(Group group) {
  group.sync();
  heddle::fence();
}

template <class Group, class RouteSet = FileRoutes>
HEDDLE_DEVICE void quiet(Group group) {
  group.sync();
  if (RouteSet::kNetwork && HEDDLE_UNLIKELY(detail::state().network != nullptr)) {
    if (group.rank() == 0) detail::network::quiet();
    group.sync();
  }
  heddle::quiet(Routes<route::mapped>{});
}

/// A put has read its source when it returns, so only the group's threads are left to wait for.
template <class Group>
HEDDLE_DEVICE void flush(Group group) {
  group.sync();
}

}  // namespace heddle::nvshmem
