// NVSHMEM's calls that start, end and describe the job.
#include <fmt/core.h>
#include <heddle/nvshmem.h>

#include "host/api/arguments.hpp"
#include "host/api/boundary.hpp"
#include "host/api/initialize.hpp"
#include "runtime/lifecycle.hpp"
#include "runtime/resources.hpp"
#include "runtime/unwinding.hpp"

using namespace heddle;
using host::required;

namespace {

static_assert(sizeof(nvshmemx_uniqueid_t::internal) == sizeof(bootstrap::UniqueId));
static_assert(Status::success == Status{NVSHMEMX_SUCCESS} &&
              Status::invalid_value == Status{NVSHMEMX_ERROR_INVALID_VALUE} &&
              Status::out_of_memory == Status{NVSHMEMX_ERROR_OUT_OF_MEMORY} &&
              Status::not_supported == Status{NVSHMEMX_ERROR_NOT_SUPPORTED} &&
              Status::symmetry == Status{NVSHMEMX_ERROR_SYMMETRY} &&
              Status::gpu_not_selected == Status{NVSHMEMX_ERROR_GPU_NOT_SELECTED} &&
              Status::collective_launch_failed == Status{NVSHMEMX_ERROR_COLLECTIVE_LAUNCH_FAILED} &&
              Status::internal == Status{NVSHMEMX_ERROR_INTERNAL});

/// Reads only the fields that `flags` select, since programs leave the others uninitialised.
bootstrap::Options options_from(unsigned flags, const nvshmemx_init_attr_t* attr) {
  bootstrap::Options options;
  // A repeated init only compares the rank and the size, if it is given any.
  const bool is_repeated = runtime::job_if_joined() != nullptr;
  if (is_repeated && attr == nullptr) return options;
  if (flags == NVSHMEMX_INIT_WITH_MPI_COMM) {
    options.launcher = bootstrap::LauncherKind::mpi;
    options.mpi_comm = required(attr, "attr").mpi_comm;
  } else if (flags == NVSHMEMX_INIT_WITH_UNIQUEID) {
    const nvshmemx_uniqueid_args_t& arguments = required(attr, "attr").args.uid_args;
    options.launcher = bootstrap::LauncherKind::unique_id;
    if (!is_repeated)
      std::memcpy(options.id.data(), required(arguments.id, "the unique id in attr").internal,
                  options.id.size());
    options.rank = arguments.myrank;
    options.size = arguments.nranks;
  } else if (flags != 0 && !is_repeated) {
    throw Error(Status::not_supported, fmt::format("the flags are {}. Pass 0, NVSHMEMX_INIT_WITH_MPI_COMM or "
                                                   "NVSHMEMX_INIT_WITH_UNIQUEID.",
                                                   flags));
  }
  return options;
}

/// Only the initialiser's own version vouches for the field.
std::optional<int> gpu_from(const nvshmemx_init_attr_t* attr) {
  if (attr == nullptr || attr->args.version != NVSHMEM_INIT_ARGS_V2_IDENTIFIER ||
      attr->args.cuda_device_id == -1)
    return {};
  return attr->args.cuda_device_id;
}

/// Programs call this in loops and from any thread, so the usual case passes no boundary.
runtime::Job& joined_job(const char* call) {
  if (runtime::Job* job = runtime::job_if_joined()) return *job;
  return host::or_end_job(call, runtime::job);
}

}  // namespace

void nvshmem_init() {
  host::or_end_job(__func__, [] { host::initialize({}); });
}

int nvshmem_init_thread(int /*requested*/, int* provided) {
  if (provided != nullptr) *provided = NVSHMEM_THREAD_SERIALIZED;
  return host::status_of(__func__, [] { host::initialize({}); });
}

int nvshmemx_init_attr(unsigned flags, nvshmemx_init_attr_t* attr) {
  return host::status_of(__func__, [&] { host::initialize(options_from(flags, attr), gpu_from(attr)); });
}

int nvshmemx_hostlib_init_attr(unsigned flags, nvshmemx_init_attr_t* attr) {
  return host::status_of(__func__, [&] { host::initialize(options_from(flags, attr), gpu_from(attr)); });
}

void nvshmem_finalize() { host::release(__func__, runtime::finalize); }
void nvshmemx_hostlib_finalize() { host::release(__func__, runtime::finalize); }

void nvshmem_global_exit(int status) {
  std::fflush(nullptr);
  runtime::end_job(status, status == 0 ? "" : fmt::format("nvshmem_global_exit({}) ends the job.", status));
}

int nvshmemx_init_status() {
  if (!runtime::is_forked_child()) runtime::unwinding::finish_leaving();
  if (runtime::job_if_joined() == nullptr) return NVSHMEM_STATUS_NOT_INITIALIZED;
  const runtime::Session* session = runtime::session_if_ready();
  if (session == nullptr) return NVSHMEM_STATUS_IS_BOOTSTRAPPED;
  const runtime::GpuSharing sharing = session->resources().layout.sharing;
  if (sharing == runtime::GpuSharing::none) return NVSHMEM_STATUS_IS_INITIALIZED;
  return sharing == runtime::GpuSharing::with_mps ? NVSHMEM_STATUS_FULL_MPG : NVSHMEM_STATUS_LIMITED_MPG;
}

int nvshmemx_get_uniqueid(nvshmemx_uniqueid_t* id) {
  return host::status_of(__func__, [&] {
    required(id, "id") = NVSHMEMX_UNIQUEID_INITIALIZER;
    const bootstrap::UniqueId made = runtime::make_unique_id();
    std::memcpy(id->internal, made.data(), made.size());
  });
}

int nvshmemx_set_attr_uniqueid_args(int rank, int nranks, const nvshmemx_uniqueid_t* id,
                                    nvshmemx_init_attr_t* attr) {
  return host::status_of(__func__, [&] {
    required(attr, "attr").args.uid_args = {1, const_cast<nvshmemx_uniqueid_t*>(&required(id, "id")), rank,
                                            nranks};
  });
}

int nvshmemx_set_attr_mpi_comm_args(void* mpi_comm, nvshmemx_init_attr_t* attr) {
  return host::status_of(__func__, [&] { required(attr, "attr").mpi_comm = mpi_comm; });
}

int nvshmem_my_pe() { return joined_job(__func__).my_pe(); }
int nvshmem_n_pes() { return joined_job(__func__).n_pes(); }

void nvshmem_query_thread(int* provided) {
  host::or_end_job(__func__, [&] { required(provided, "provided") = NVSHMEM_THREAD_SERIALIZED; });
}

void nvshmem_info_get_version(int* major, int* minor) {
  host::or_end_job(__func__, [&] {
    required(major, "major") = NVSHMEM_MAJOR_VERSION;
    required(minor, "minor") = NVSHMEM_MINOR_VERSION;
  });
}

void nvshmem_info_get_name(char* name) {
  host::or_end_job(__func__, [&] {
    std::memcpy(&required(name, "name"), NVSHMEM_VENDOR_STRING, sizeof NVSHMEM_VENDOR_STRING);
  });
}

void nvshmemx_vendor_get_version_info(int* major, int* minor, int* patch) {
  host::or_end_job(__func__, [&] {
    required(major, "major") = NVSHMEM_VENDOR_MAJOR_VERSION;
    required(minor, "minor") = NVSHMEM_VENDOR_MINOR_VERSION;
    required(patch, "patch") = NVSHMEM_VENDOR_PATCH_VERSION;
  });
}
