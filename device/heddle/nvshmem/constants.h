// The NVSHMEM constants that the host and kernels share. Valid C, and valid under NVRTC.
#pragma once

#include <heddle/nvshmem/version.h>

#include <heddle/abi/integers.hpp>

// NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): C, with NVSHMEM's names

#define NVSHMEM_MAX_NAME_LEN 256

typedef int32_t nvshmem_team_t;
typedef nvshmem_team_t nvshmemx_team_t;

// As in NVSHMEM, a last value makes an enum as wide as an int.
#define HEDDLE_LARGEST_INT 0x7fffffff

typedef enum {
  NVSHMEM_TEAM_INVALID = -1,
  NVSHMEM_TEAM_WORLD = 0,
  NVSHMEM_TEAM_SHARED = 1,
  NVSHMEMX_TEAM_NODE = 2,
  NVSHMEMX_TEAM_SAME_MYPE_NODE = 3,
  NVSHMEM_TEAM_MC_SHARED = 6,
  NVSHMEM_TEAM_CFT_SHARED = 7,
  NVSHMEM_TEAM_CFT_MC_SHARED = 8,
  NVSHMEM_TEAM_WORLD_INDEX = NVSHMEM_TEAM_WORLD,
  NVSHMEM_TEAM_SHARED_INDEX = NVSHMEM_TEAM_SHARED,
  NVSHMEM_TEAM_NODE_INDEX = NVSHMEMX_TEAM_NODE,
  NVSHMEM_TEAM_SAME_MYPE_NODE_INDEX = NVSHMEMX_TEAM_SAME_MYPE_NODE,
  NVSHMEM_TEAM_MC_SHARED_INDEX = NVSHMEM_TEAM_MC_SHARED,
  NVSHMEM_TEAM_CFT_SHARED_INDEX = NVSHMEM_TEAM_CFT_SHARED,
  NVSHMEM_TEAM_CFT_MC_SHARED_INDEX = NVSHMEM_TEAM_CFT_MC_SHARED,
  NVSHMEM_TEAMS_MIN = 9,  ///< the first handle of a program's own teams
  NVSHMEM_TEAM_INDEX_MAX = HEDDLE_LARGEST_INT
} nvshmem_team_id_t;

typedef enum nvshmemx_cmp_type {
  NVSHMEM_CMP_EQ = 0,
  NVSHMEM_CMP_NE = 1,
  NVSHMEM_CMP_GT = 2,
  NVSHMEM_CMP_LE = 3,
  NVSHMEM_CMP_LT = 4,
  NVSHMEM_CMP_GE = 5,
  NVSHMEM_CMP_SENTINEL = HEDDLE_LARGEST_INT
} nvshmemx_cmp_type_t;

typedef enum { NVSHMEM_SIGNAL_SET = 9, NVSHMEM_SIGNAL_ADD = 10 } nvshmemx_signal_op_t;

enum nvshmemx_status {
  NVSHMEMX_SUCCESS = 0,
  NVSHMEMX_ERROR_INVALID_VALUE = 1,
  NVSHMEMX_ERROR_OUT_OF_MEMORY = 2,
  NVSHMEMX_ERROR_NOT_SUPPORTED = 3,
  NVSHMEMX_ERROR_SYMMETRY = 4,
  NVSHMEMX_ERROR_GPU_NOT_SELECTED = 5,
  NVSHMEMX_ERROR_COLLECTIVE_LAUNCH_FAILED = 6,
  NVSHMEMX_ERROR_INTERNAL = 7,
  NVSHMEMX_ERROR_SENTINEL = HEDDLE_LARGEST_INT
};

typedef int nvshmemx_qp_handle_t;
typedef enum {
  NVSHMEMX_QP_HOST = 0,
  NVSHMEMX_QP_DEFAULT = 1,
  NVSHMEMX_QP_ANY = HEDDLE_LARGEST_INT,
  NVSHMEMX_QP_ALL = HEDDLE_LARGEST_INT
} nvshmemx_qp_handle_index_t;
typedef enum {
  NVSHMEM_PE_INVALID = -1,
  NVSHMEMX_PE_ANY = 1 << 15,
  NVSHMEMX_PE_ALL = 1 << 15
} nvshmem_pe_index_t;

typedef enum nvshmemx_smem_amount_t {
  NVSHMEMX_SMEM_RECOMMENDED = 0,
  NVSHMEMX_SMEM_MINIMUM = 1,
  NVSHMEMX_SMEM_BARRIERS_ONLY = 2,
  NVSHMEMX_SMEM_AMOUNT_MAX = HEDDLE_LARGEST_INT
} nvshmemx_smem_amount_t;

typedef uint64_t nvshmemx_region_handle_t;
typedef enum { NVSHMEMX_REGION_HINT_NONE = 0, NVSHMEMX_REGION_HINT_BATCH_RMA = 1 } nvshmemx_region_hint_t;
typedef struct nvshmemx_region_attrs {
  uint32_t hints;
  char reserved[60];
} nvshmemx_region_attrs_t;
// clang-format off
#define NVSHMEMX_REGION_ATTRS_INITIALIZER {NVSHMEMX_REGION_HINT_NONE, {0}}
// clang-format on

#ifdef __CUDACC__
#define HEDDLE_HOST_AND_DEVICE __host__ __device__
#else
#define HEDDLE_HOST_AND_DEVICE
#endif
HEDDLE_HOST_AND_DEVICE static inline const char* nvshmemx_status_string(int status) {
#define HEDDLE_SPELL_STATUS(name) \
  if (status == (name)) return #name;
  HEDDLE_SPELL_STATUS(NVSHMEMX_SUCCESS)
  HEDDLE_SPELL_STATUS(NVSHMEMX_ERROR_INVALID_VALUE)
  HEDDLE_SPELL_STATUS(NVSHMEMX_ERROR_OUT_OF_MEMORY)
  HEDDLE_SPELL_STATUS(NVSHMEMX_ERROR_NOT_SUPPORTED)
  HEDDLE_SPELL_STATUS(NVSHMEMX_ERROR_SYMMETRY)
  HEDDLE_SPELL_STATUS(NVSHMEMX_ERROR_GPU_NOT_SELECTED)
  HEDDLE_SPELL_STATUS(NVSHMEMX_ERROR_COLLECTIVE_LAUNCH_FAILED)
  HEDDLE_SPELL_STATUS(NVSHMEMX_ERROR_INTERNAL)
#undef HEDDLE_SPELL_STATUS
  return "NVSHMEMX_ERROR_<unknown>";
}
#undef HEDDLE_HOST_AND_DEVICE

#define nvshmem_sync nvshmem_team_sync

// NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming)
