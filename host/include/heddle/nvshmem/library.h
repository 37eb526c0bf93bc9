// The NVSHMEM functions that the host library exports. Valid C. docs/api.md says what each does.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <heddle/nvshmem/names.h>
#include <heddle/nvshmem/types.h>

#ifdef __cplusplus
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

// NOLINTBEGIN(modernize-*, bugprone-macro-parentheses): C

#define HEDDLE_DECLARE_HOST_SHARED(...)
#define HEDDLE_DECLARE_HOST_DEVICE(...)
#define HEDDLE_DECLARE_HOST_STREAM(Result, name, parameters, ...) Result name parameters;
#define HEDDLE_DECLARE_BOTH_SHARED(Result, name, parameters, ...) Result name parameters;
#define HEDDLE_DECLARE_BOTH_DEVICE(...)
#define HEDDLE_DECLARE_BOTH_STREAM(...)

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

// Setup.
void nvshmem_init(void);
int nvshmem_init_thread(int requested, int* provided);
void nvshmem_query_thread(int* provided);
void nvshmem_finalize(void);
int nvshmemx_init_attr(unsigned int flags, nvshmemx_init_attr_t* attr);
int nvshmemx_hostlib_init_attr(unsigned int flags, nvshmemx_init_attr_t* attr);
void nvshmemx_hostlib_finalize(void);
int nvshmemx_init_status(void);
int nvshmemx_get_uniqueid(nvshmemx_uniqueid_t* id);
int nvshmemx_set_attr_uniqueid_args(int rank, int nranks, const nvshmemx_uniqueid_t* id,
                                    nvshmemx_init_attr_t* attr);
int nvshmemx_set_attr_mpi_comm_args(void* mpi_comm, nvshmemx_init_attr_t* attr);

// Memory.
void* nvshmem_malloc(size_t size);
void* nvshmem_calloc(size_t count, size_t size);
void* nvshmem_align(size_t alignment, size_t size);
void* nvshmem_realloc(void* ptr, size_t size);
void nvshmem_free(void* ptr);
int nvshmemx_buffer_register(void* addr, size_t length);
int nvshmemx_buffer_unregister(void* addr);
void nvshmemx_buffer_unregister_all(void);
void* nvshmemx_buffer_register_symmetric(void* buffer, size_t size, int flags);
void* nvshmemx_buffer_register_symmetric_at_preferred_address(void* buffer, size_t size, void* preferred,
                                                              int flags);
int nvshmemx_buffer_unregister_symmetric(void* ptr, size_t size);

// Teams.
int nvshmem_team_split_strided(nvshmem_team_t parent, int start, int stride, int size,
                               const nvshmem_team_config_t* config, long config_mask, nvshmem_team_t* team);
int nvshmem_team_split_2d(nvshmem_team_t parent, int xrange, const nvshmem_team_config_t* xconfig, long xmask,
                          nvshmem_team_t* xteam, const nvshmem_team_config_t* yconfig, long ymask,
                          nvshmem_team_t* yteam);
void nvshmem_team_get_config(nvshmem_team_t team, nvshmem_team_config_t* config);
void nvshmem_team_destroy(nvshmem_team_t team);
int nvshmemx_team_get_uniqueid(nvshmemx_team_uniqueid_t* id);
int nvshmemx_team_init(nvshmem_team_t* team, nvshmem_team_config_t* config, long config_mask, int npes,
                       int my_index);

// Hints.
int nvshmemx_qp_create(int num_qps, nvshmemx_qp_handle_t** handles);
int nvshmemx_region_start(nvshmemx_region_handle_t* handle, const nvshmemx_region_attrs_t* attrs);
int nvshmemx_region_stop(nvshmemx_region_handle_t handle);

// Code loaded at run time.
int nvshmemx_cumodule_init(CUmodule module);
int nvshmemx_cumodule_finalize(CUmodule module);
int nvshmemx_culibrary_init(CUlibrary library);
int nvshmemx_culibrary_finalize(CUlibrary library);

// Streams.
void nvshmemx_barrier_all_on_stream(cudaStream_t stream);
void nvshmemx_sync_all_on_stream(cudaStream_t stream);
void nvshmemx_quiet_on_stream(cudaStream_t stream);
void nvshmemx_flush_on_stream(cudaStream_t stream);
HEDDLE_NVSHMEM_NAMES(HEDDLE_DECLARE_HOST)

// The library's half of nvshmemx_collective_launch: finishing init, sizing the grid, and naming a failure.
// Each returns a status.
int heddle_prepare_launch(const char* call);
int heddle_fit_grid(const char* call, cudaStream_t stream, int per_multiprocessor, unsigned long long asked,
                    int* blocks);
int heddle_refuse_launch(const char* call, cudaError_t error);

#ifdef __cplusplus
}
#endif

// Names that kernels call too. In a file with device code the global name is a function for both sides,
// which on the host calls the one declared here.
#ifdef HEDDLE_NVSHMEM_DEVICE_NAMES
namespace heddle::library {
#endif
#ifdef __cplusplus
extern "C" {
#endif

int nvshmem_my_pe(void);
int nvshmem_n_pes(void);
void* nvshmem_ptr(const void* ptr, int pe);
void* nvshmemx_mc_ptr(nvshmem_team_t team, const void* ptr);
void nvshmem_info_get_version(int* major, int* minor);
void nvshmem_info_get_name(char* name);
void nvshmemx_vendor_get_version_info(int* major, int* minor, int* patch);
int nvshmem_team_my_pe(nvshmem_team_t team);
int nvshmem_team_n_pes(nvshmem_team_t team);
int nvshmem_team_translate_pe(nvshmem_team_t src_team, int src_pe, nvshmem_team_t dest_team);
void nvshmem_global_exit(int status);

void nvshmem_barrier_all(void);
void nvshmem_sync_all(void);
void nvshmem_fence(void);
void nvshmem_quiet(void);
void nvshmemx_flush(void);
int nvshmemx_ask_smem(nvshmemx_smem_amount_t amount);
int nvshmemx_region_is_active(uint32_t hints, int* active);
void nvshmemx_signal_counted_reset(uint64_t* counter);
HEDDLE_NVSHMEM_NAMES(HEDDLE_DECLARE_BOTH)

#ifdef __cplusplus
}
#endif
#ifdef HEDDLE_NVSHMEM_DEVICE_NAMES
}  // namespace heddle::library
#endif
#pragma GCC visibility pop

// NOLINTEND(modernize-*, bugprone-macro-parentheses)
