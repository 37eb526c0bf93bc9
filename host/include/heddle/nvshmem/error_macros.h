// NVSHMEM's macros for reporting errors on the host, which its examples and benchmarks use. Valid C.
// The last arguments of each are those of printf.
#pragma once

// clang-format off
#define HEDDLE_REPORT_IF(condition, consequence, ...)     \
  do {                                                    \
    if (condition) {                                      \
      fprintf(stderr, "%s:%d: ", __FILE__, __LINE__);     \
      fprintf(stderr, __VA_ARGS__);                       \
      fputc('\n', stderr);                                \
      consequence;                                        \
    }                                                     \
  } while (0)
#define HEDDLE_JUMP_IF(condition, status, err, label, ...) HEDDLE_REPORT_IF(condition, status = (err); goto label, __VA_ARGS__)
#define HEDDLE_RETURN_IF(condition, status, err, ...) HEDDLE_REPORT_IF(condition, status = (err); return status, __VA_ARGS__)

#define nvshmemxi_error_unlikely(condition) __builtin_expect(!!(condition), 0)

#define NVSHMEMI_ERROR_PRINT(...) HEDDLE_REPORT_IF(1, (void)0, __VA_ARGS__)
#define NVSHMEMI_WARN_PRINT(...) HEDDLE_REPORT_IF(1, (void)0, __VA_ARGS__)

#define NVSHMEMI_ERROR_EXIT(...) HEDDLE_REPORT_IF(1, exit(-1), __VA_ARGS__)
#define NVSHMEMI_NZ_EXIT(status, ...) HEDDLE_REPORT_IF((status) != 0, exit(-1), __VA_ARGS__)
#define NVSHMEMI_NZ_SYSCHECK_EXIT(status, ...) HEDDLE_REPORT_IF((status) != 0, perror("errno"); exit(-1), __VA_ARGS__)

#define NVSHMEMI_ERROR_JMP(...) HEDDLE_JUMP_IF(1, __VA_ARGS__)
#define NVSHMEMI_NULL_ERROR_JMP(pointer, ...) HEDDLE_JUMP_IF((pointer) == NULL, __VA_ARGS__)
#define NVSHMEMI_EQ_ERROR_JMP(status, expected, ...) HEDDLE_JUMP_IF((status) == (expected), status, __VA_ARGS__)
#define NVSHMEMI_NE_ERROR_JMP(status, expected, ...) HEDDLE_JUMP_IF((status) != (expected), status, __VA_ARGS__)
#define NVSHMEMI_NZ_ERROR_JMP(status, ...) HEDDLE_JUMP_IF((status) != 0, status, __VA_ARGS__)
#define NVSHMEMI_CHECK_ERROR_JMP(condition, ...) HEDDLE_JUMP_IF(condition, __VA_ARGS__)

#define NVSHMEMI_ERROR_RET(...) HEDDLE_RETURN_IF(1, __VA_ARGS__)
#define NVSHMEMI_NULL_ERROR_RET(pointer, ...) HEDDLE_RETURN_IF((pointer) == NULL, __VA_ARGS__)
#define NVSHMEMI_NE_ERROR_RET(status, expected, ...) HEDDLE_RETURN_IF((status) != (expected), status, __VA_ARGS__)
#define NVSHMEMI_NZ_ERROR_RET(status, ...) HEDDLE_RETURN_IF((status) != 0, status, __VA_ARGS__)
// clang-format on
