// The options of NVSHMEM's build that programs test, as far as Heddle has what they stand for. If a plug-in
// was not built, init says so.
#pragma once

#ifndef NVSHMEM_MPI_SUPPORT
#define NVSHMEM_MPI_SUPPORT
#endif
#ifndef NVSHMEM_PMIX_SUPPORT
#define NVSHMEM_PMIX_SUPPORT
#endif
#ifndef NVSHMEM_UCX_SUPPORT
#define NVSHMEM_UCX_SUPPORT
#endif
#ifndef NVSHMEM_NVTX
#define NVSHMEM_NVTX
#endif
#define NVSHMEMX_TRANSPORT_POLICY_AVAILABLE 1
