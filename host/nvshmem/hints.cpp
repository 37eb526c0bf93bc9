// NVSHMEM's queue pairs, regions and amounts of shared memory on the host.
#include <fmt/core.h>
#include <heddle/nvshmem.h>

#include <algorithm>
#include <heddle/nvshmem/hints.hpp>

#include "host/api/arguments.hpp"
#include "host/api/boundary.hpp"
#include "runtime/job.hpp"

using namespace heddle;
using host::required;

namespace {

nvshmem::Region region_of_host{};

uint32_t known_hints(uint32_t hints) {
  if (nvshmem::are_region_hints(hints)) return hints;
  throw Error(Status::invalid_value,
              fmt::format("the hints are {:#x}. Pass NVSHMEMX_REGION_HINT_NONE or _BATCH_RMA.", hints));
}

}  // namespace

int nvshmemx_ask_smem(nvshmemx_smem_amount_t amount) { return nvshmem::shared_bytes_for(amount); }

int nvshmemx_qp_create(int num_qps, nvshmemx_qp_handle_t** handles) {
  return host::status_of(__func__, [&] {
    runtime::job().world(fmt::format("nvshmemx_qp_create({})", num_qps)).together([&] {
      required(handles, "the address for the handles") = nullptr;
      if (num_qps < 1)
        throw Error(Status::invalid_value, fmt::format("num_qps is {}. Ask for one or more.", num_qps));
    });
    // The caller frees them.
    *handles = static_cast<nvshmemx_qp_handle_t*>(std::calloc(num_qps, sizeof **handles));
    if (*handles == nullptr) throw std::bad_alloc();
    std::fill_n(*handles, num_qps, NVSHMEMX_QP_DEFAULT);
  });
}

int nvshmemx_region_start(nvshmemx_region_handle_t* handle, const nvshmemx_region_attrs_t* attrs) {
  return host::status_of(__func__, [&] {
    if (region_of_host.open != 0)
      throw Error(Status::invalid_value, "a region is open, and regions do not nest. Stop that one first.");
    const nvshmem::Region started = region_of_host.started(known_hints(attrs == nullptr ? 0 : attrs->hints));
    required(handle, "handle") = started.open;
    region_of_host = started;
  });
}

int nvshmemx_region_stop(nvshmemx_region_handle_t handle) {
  return host::status_of(__func__, [&] {
    if (!region_of_host.is(handle)) {
      throw Error(Status::invalid_value,
                  fmt::format("region {} is not open. Pass the handle of the latest start, once.", handle));
    }
    region_of_host = region_of_host.stopped();
  });
}

int nvshmemx_region_is_active(uint32_t hints, int* active) {
  return host::status_of(__func__,
                         [&] { required(active, "active") = region_of_host.has(known_hints(hints)); });
}
