// The host-only types and constants of the NVSHMEM API. Valid C.
#pragma once

#include <driver_types.h>
#include <heddle/nvshmem/constants.h>
#include <limits.h>

// NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): C, with NVSHMEM's names

typedef enum nvshmemx_thread_support {
  NVSHMEM_THREAD_SINGLE = 0,
  NVSHMEM_THREAD_FUNNELED = 1,
  NVSHMEM_THREAD_SERIALIZED = 2,
  NVSHMEM_THREAD_MULTIPLE = 3,
  NVSHMEM_THREAD_TYPE_SENTINEL = INT_MAX
} nvshmemx_thread_support_t;

enum {
  NVSHMEMX_INIT_THREAD_PES = 1,
  NVSHMEMX_INIT_WITH_MPI_COMM = 2,
  NVSHMEMX_INIT_WITH_SHMEM = 4,
  NVSHMEMX_INIT_WITH_UNIQUEID = 8,
  NVSHMEMX_INIT_MAX = INT_MIN
};

typedef enum {
  NVSHMEM_STATUS_NOT_INITIALIZED = 0,
  NVSHMEM_STATUS_IS_BOOTSTRAPPED = 1,
  NVSHMEM_STATUS_IS_INITIALIZED = 2,
  NVSHMEM_STATUS_LIMITED_MPG = 3,
  NVSHMEM_STATUS_FULL_MPG = 4,
  NVSHMEM_STATUS_INVALID = INT_MAX
} nvshmemx_init_status_t;

/// Travels between processes as raw bytes.
typedef struct {
  int version;
  char internal[124];
} nvshmemx_uniqueid_t;

typedef struct {
  int version;
  nvshmemx_uniqueid_t* id;
  int myrank;
  int nranks;
} nvshmemx_uniqueid_args_t;

typedef struct {
  int version;
  nvshmemx_uniqueid_args_t uid_args;
  int cuda_device_id;  ///< -1, or the GPU to take. Read only if `version` is NVSHMEM_INIT_ARGS_V2_IDENTIFIER
  char content[92];
} nvshmemx_init_args_t;

/// Init reads only the fields that its flags select; the others may hold anything.
typedef struct {
  int version;
  void* mpi_comm;  ///< points to an MPI_Comm
  nvshmemx_init_args_t args;
} nvshmemx_init_attr_t;

typedef uint64_t nvshmemx_team_uniqueid_t;

typedef struct {
  int version;
  int num_contexts;
  nvshmemx_team_uniqueid_t uniqueid;
  size_t mailbox_bytes;  ///< Heddle's own: what the team takes on each member, if more than the default
  char padding[40];
} nvshmem_team_config_t;

typedef struct nvshmemx_collective_launch_attr {
  cudaLaunchConfig_t cuda_config;
} nvshmemx_collective_launch_attr_t;

// The names under which NVSHMEM versions these structs.
typedef nvshmemx_uniqueid_t nvshmemx_uniqueid_v1;
typedef nvshmemx_uniqueid_args_t nvshmemx_uniqueid_args_v1;
typedef nvshmemx_init_args_t nvshmemx_init_args_v1, nvshmemx_init_args_v2;
typedef nvshmemx_init_attr_t nvshmemx_init_attr_v1, nvshmemx_init_attr_v2;
typedef nvshmem_team_config_t nvshmem_team_config_v1, nvshmem_team_config_v2;

#define NVSHMEM_INIT_ARGS_V2_IDENTIFIER ((2 << 16) + 128)
#define NVSHMEM_INIT_ATTR_V1_IDENTIFIER ((1 << 16) + 144)
#define NVSHMEM_INIT_ATTR_V2_IDENTIFIER ((2 << 16) + 144)
#define NVSHMEM_TEAM_UNIQUID_INITIALIZER 0xffffffffffffffffULL  // NVSHMEM's spelling

#define NVSHMEM_TEAM_CONFIG_MASK_NUM_CONTEXTS 1L
#define NVSHMEM_TEAM_CONFIG_MASK_UNIQUEID 2L
#define HEDDLE_TEAM_CONFIG_MASK_MAILBOX_BYTES (1L << 30)

// clang-format off
#define NVSHMEMX_UNIQUEID_INITIALIZER {1, {0}}
#define NVSHMEMX_UNIQUEID_ARGS_INITIALIZER {1, NULL, -1, -1}
#define NVSHMEMX_INIT_ARGS_INITIALIZER {1, NVSHMEMX_UNIQUEID_ARGS_INITIALIZER, -1, {0}}
#define NVSHMEMX_INIT_ARGS_V2_INITIALIZER {NVSHMEM_INIT_ARGS_V2_IDENTIFIER, NVSHMEMX_UNIQUEID_ARGS_INITIALIZER, -1, {0}}
#define NVSHMEMX_INIT_ATTR_V1_INITIALIZER {NVSHMEM_INIT_ATTR_V1_IDENTIFIER, NULL, NVSHMEMX_INIT_ARGS_INITIALIZER}
#define NVSHMEMX_INIT_ATTR_INITIALIZER {NVSHMEM_INIT_ATTR_V2_IDENTIFIER, NULL, NVSHMEMX_INIT_ARGS_V2_INITIALIZER}
#define NVSHMEM_TEAM_CONFIG_INITIALIZER {1, 0, 0, 0, {0}}
// clang-format on

// NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming)
