// NVSHMEM's names in a file with device code. On the host a name calls its twin in heddle::library.
//
// There are some 3,000 of them, so each is defined as a friend inside a class template: the compiler then
// instantiates only the bodies that the file uses, and each name is still an ordinary function with an
// address. They have internal linkage, so files with different HEDDLE_STAGING_BYTES link together.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <heddle/instructions/sides.h>
#include <heddle/nvshmem/names.h>

#include <heddle/nvshmem/collectives.cuh>
#include <heddle/nvshmem/counted_signals.cuh>
#include <heddle/nvshmem/one_sided.cuh>
#include <heddle/nvshmem/ordering.cuh>
#include <heddle/nvshmem/queries.cuh>
#include <heddle/nvshmem/regions.cuh>

// clang-format off

// The names that do not fit the table: X(sides, Result, name, (parameters), (arguments), call in a kernel).
#define HEDDLE_ORDERING_NAMES(X, suffix, Group)                                                               \
  X(KERNEL, void, nvshmemx_qp_fence##suffix, (int, nvshmemx_qp_handle_t*, int), (),                           \
    heddle::nvshmem::fence(heddle::Group{}))                                                                  \
  X(KERNEL, void, nvshmemx_qp_quiet##suffix, (int, nvshmemx_qp_handle_t*, int), (),                           \
    heddle::nvshmem::quiet(heddle::Group{}))
#define HEDDLE_GROUP_ORDERING_NAMES(X, suffix, Group)                                                         \
  HEDDLE_ORDERING_NAMES(X, suffix, Group)                                                                     \
  X(KERNEL, void, nvshmemx_fence##suffix, (), (), heddle::nvshmem::fence(heddle::Group{}))                    \
  X(KERNEL, void, nvshmemx_quiet##suffix, (), (), heddle::nvshmem::quiet(heddle::Group{}))                    \
  X(KERNEL, void, nvshmemx_flush##suffix, (), (), heddle::nvshmem::flush(heddle::Group{}))
#define HEDDLE_WORLD_NAMES(X, sides, prefix, suffix, Group)                                                   \
  X(sides, void, prefix##_barrier_all##suffix, (), (),                                                        \
    void(heddle::nvshmem::barrier(typename Deferred::Group(), NVSHMEM_TEAM_WORLD)))                           \
  X(sides, void, prefix##_sync_all##suffix, (), (),                                                           \
    void(heddle::nvshmem::sync(typename Deferred::Group(), NVSHMEM_TEAM_WORLD)))
#define HEDDLE_SINGULAR_NAMES(X)                                                                              \
  X(BOTH, int, nvshmem_my_pe, (), (), heddle::my_pe())                                                        \
  X(BOTH, int, nvshmem_n_pes, (), (), heddle::n_pes())                                                        \
  X(BOTH, void*, nvshmem_ptr, (const void* ptr, int pe), (ptr, pe),                                           \
    heddle::peer_pointer(const_cast<void*>(ptr), pe))                                                         \
  X(BOTH, void*, nvshmemx_mc_ptr, (nvshmem_team_t team, const void* ptr), (team, ptr),                        \
    heddle::nvshmem::multicast_pointer(team, ptr))                                                            \
  X(BOTH, int, nvshmem_team_my_pe, (nvshmem_team_t team), (team), heddle::nvshmem::team_rank(team))           \
  X(BOTH, int, nvshmem_team_n_pes, (nvshmem_team_t team), (team), heddle::nvshmem::team_size(team))           \
  X(BOTH, int, nvshmem_team_translate_pe, (nvshmem_team_t from, int pe, nvshmem_team_t to), (from, pe, to),   \
    heddle::translate_rank(from, pe, to))                                                                     \
  X(BOTH, void, nvshmem_info_get_version, (int* major, int* minor), (major, minor),                           \
    heddle::nvshmem::version(major, minor))                                                                   \
  X(BOTH, void, nvshmem_info_get_name, (char* name), (name), heddle::nvshmem::vendor_name(name))              \
  X(BOTH, void, nvshmemx_vendor_get_version_info, (int* major, int* minor, int* patch), (major, minor, patch), \
    heddle::nvshmem::vendor_version(major, minor, patch))                                                     \
  X(BOTH, void, nvshmem_global_exit, (int status), (status), heddle::global_exit(status))                     \
  X(BOTH, void, nvshmem_fence, (), (), heddle::nvshmem::fence(heddle::Thread{}))                              \
  X(BOTH, void, nvshmem_quiet, (), (), heddle::nvshmem::quiet(heddle::Thread{}))                              \
  X(BOTH, void, nvshmemx_flush, (), (), heddle::nvshmem::flush(heddle::Thread{}))                             \
  HEDDLE_ORDERING_NAMES(X, , Thread)                                                                          \
  HEDDLE_GROUP_ORDERING_NAMES(X, _warp, Warp) HEDDLE_GROUP_ORDERING_NAMES(X, _block, Block)                   \
  X(BOTH, int, nvshmemx_ask_smem, (nvshmemx_smem_amount_t amount), (amount),                                  \
    heddle::nvshmem::shared_bytes_for(amount))                                                                \
  X(KERNEL, void, nvshmemx_release_smem, (), (), heddle::nvshmem::end_loan(typename Deferred::Block()))       \
  X(KERNEL, int, nvshmemx_region_start_block,                                                                 \
    (nvshmemx_region_handle_t* handle, const nvshmemx_region_attrs_t* attrs), (),                             \
    heddle::nvshmem::start_region(handle, attrs))                                                             \
  X(KERNEL, int, nvshmemx_region_stop_block, (nvshmemx_region_handle_t handle), (),                           \
    heddle::nvshmem::stop_region(handle))                                                                     \
  X(BOTH, int, nvshmemx_region_is_active, (uint32_t hints, int* active), (hints, active),                     \
    heddle::nvshmem::ask_region(hints, active))                                                               \
  X(KERNEL, int, nvshmemx_putmem_signal_counted_nbi_block,                                                    \
    (void* dest, const void* source, size_t bytes, uint64_t* counter, int pe), (),                            \
    heddle::nvshmem::put_counted(heddle::Block{}, dest, source, bytes, counter, pe))                          \
  X(KERNEL, void, nvshmemx_signal_counted_wait_until, (const uint64_t* counter, uint64_t expected), (),       \
    heddle::nvshmem::await_count(counter, expected))                                                          \
  X(KERNEL, uint64_t, nvshmemx_signal_counted_load, (const uint64_t* counter), (),                            \
    heddle::get_value(counter, heddle::my_pe()))                                                              \
  X(BOTH, void, nvshmemx_signal_counted_reset, (uint64_t* counter), (counter),                                \
    heddle::put_value(counter, 0, heddle::my_pe()))                                                           \
  HEDDLE_WORLD_NAMES(X, BOTH, nvshmem, , Thread)                                                              \
  HEDDLE_WORLD_NAMES(X, KERNEL, nvshmemx, _warp, Warp) HEDDLE_WORLD_NAMES(X, KERNEL, nvshmemx, _block, Block)

#ifdef __CUDACC_RTC__
#define HEDDLE_SIDES_BOTH __device__
#else
#define HEDDLE_SIDES_BOTH __host__ __device__
#endif
#define HEDDLE_SIDES_KERNEL __device__
#define HEDDLE_BODY_BOTH(kernel, host) HEDDLE_KERNEL_OR_HOST(kernel, host)
#define HEDDLE_BODY_KERNEL(kernel, host) kernel

#define HEDDLE_ANNOUNCE(sides, Result, name, parameters, ...) \
  [[maybe_unused]] HEDDLE_SIDES_##sides __forceinline__ Result name parameters;
#define HEDDLE_ANNOUNCE_SHARED(...) HEDDLE_ANNOUNCE(BOTH, __VA_ARGS__)
#define HEDDLE_ANNOUNCE_DEVICE(...) HEDDLE_ANNOUNCE(KERNEL, __VA_ARGS__)
#define HEDDLE_ANNOUNCE_STREAM(...)

#define HEDDLE_FORWARD(sides, Result, name, parameters, arguments, call) \
  friend HEDDLE_SIDES_##sides Result name parameters { return HEDDLE_BODY_##sides(call, heddle::library::name arguments); }
// Through Deferred a call depends on the template's parameter, so even choosing its overload is put off.
#define HEDDLE_FORWARD_SHARED(Result, name, parameters, arguments, operation) \
  HEDDLE_FORWARD(BOTH, Result, name, parameters, arguments,                   \
                 heddle::nvshmem::operation(typename Deferred::Thread(), HEDDLE_UNPACK arguments))
#define HEDDLE_FORWARD_DEVICE(Result, name, parameters, arguments, operation, Group) \
  HEDDLE_FORWARD(KERNEL, Result, name, parameters, arguments,                        \
                 heddle::nvshmem::operation(typename Deferred::Group(), HEDDLE_UNPACK arguments))
#define HEDDLE_FORWARD_STREAM(...)

// clang-format on

namespace heddle::nvshmem {
struct Groups {
  using Thread = heddle::Thread;
  using Warp = heddle::Warp;
  using Warpgroup = heddle::Warpgroup;
  using Block = heddle::Block;
};
}  // namespace heddle::nvshmem

namespace {

HEDDLE_SINGULAR_NAMES(HEDDLE_ANNOUNCE)
HEDDLE_NVSHMEM_NAMES(HEDDLE_ANNOUNCE)

template <class Deferred>
struct HeddleNvshmemNames {
  HEDDLE_SINGULAR_NAMES(HEDDLE_FORWARD)
  HEDDLE_NVSHMEM_NAMES(HEDDLE_FORWARD)
};
static_assert(sizeof(HeddleNvshmemNames<heddle::nvshmem::Groups>) != 0, "brings the friends into being");

}  // namespace
