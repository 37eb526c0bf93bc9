// The NVSHMEM API, and on request its preview of transport policies.
#pragma once

#include <heddle/abi/hide_macros.h>
// The program's macros do not reach what follows.

#include <nvshmem.h>

#if defined(NVSHMEMX_ENABLE_TRANSPORT_POLICY) && defined(HEDDLE_NVSHMEM_DEVICE_NAMES)
#include <heddle/nvshmem/transport_policies.cuh>
#endif

// The program's macros hold again from here on.
#include <heddle/abi/restore_macros.h>
