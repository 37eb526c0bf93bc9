// The table of NVSHMEM's communication calls: types x operations x scopes. Valid C.
//
// HEDDLE_NVSHMEM_NAMES(STAMP) expands, once for each name, to one of
//   STAMP_SHARED(Result, name, (parameters), (arguments), operation)         the host and one thread
//   STAMP_DEVICE(Result, name, (parameters), (arguments), operation, Group)  kernels only
//   STAMP_STREAM(Result, name, (parameters), (arguments), operation)         a last parameter `stream`
// `operation` is the function that does the work: in heddle::nvshmem for kernels, in heddle::host::nvshmem
// for the host. The host's declarations, the library's definitions and the device's all come from here.
#pragma once

#include <heddle/nvshmem/type_lists.h>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names
// clang-format off

#define HEDDLE_UNPACK(...) __VA_ARGS__

// Scopes. `name` starts with an underscore, so that no macro of the user's can replace it.
#define HEDDLE_AT_HOST_AND_THREAD(S, R, name, params, args, op) S##_SHARED(R, nvshmem##name, params, args, op)
#define HEDDLE_AT_THREAD(S, R, name, params, args, op) S##_DEVICE(R, nvshmem##name, params, args, op, Thread)
#define HEDDLE_AT_STREAM(S, R, name, params, args, op) \
  S##_STREAM(R, nvshmemx##name##_on_stream, (HEDDLE_UNPACK params, cudaStream_t stream), args, op)
#define HEDDLE_AT_HOST_THREAD_AND_STREAM(S, R, name, params, args, op) \
  HEDDLE_AT_HOST_AND_THREAD(S, R, name, params, args, op) HEDDLE_AT_STREAM(S, R, name, params, args, op)
#define HEDDLE_AT_THREAD_AND_STREAM(S, R, name, params, args, op) \
  HEDDLE_AT_THREAD(S, R, name, params, args, op) HEDDLE_AT_STREAM(S, R, name, params, args, op)
#define HEDDLE_AT_ALL_SCOPES(S, R, name, params, args, op)       \
  HEDDLE_AT_HOST_THREAD_AND_STREAM(S, R, name, params, args, op) \
  S##_DEVICE(R, nvshmemx##name##_warp, params, args, op, Warp)   \
  S##_DEVICE(R, nvshmemx##name##_block, params, args, op, Block)

// Transfers. Only the width of an element matters, so typed and untyped names share an operation.
#define HEDDLE_COPY_NAMES(S, name, T, op)                                                                  \
  HEDDLE_AT_ALL_SCOPES(S, void, name, (T* dest, const T* source, size_t nelems, int pe),                   \
                       (dest, source, nelems, pe), op)
#define HEDDLE_STRIDED_NAMES(S, name, T, op)                                                               \
  HEDDLE_AT_ALL_SCOPES(S, void, name,                                                                      \
                       (T* dest, const T* source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe),    \
                       (dest, source, dst, sst, nelems, pe), op)
#define HEDDLE_PUT_SIGNAL_NAMES(S, name, T, op)                                                            \
  HEDDLE_AT_ALL_SCOPES(S, void, name,                                                                      \
                       (T* dest, const T* source, size_t nelems, uint64_t* sig_addr, uint64_t sig_value,   \
                        int sig_op, int pe),                                                               \
                       (dest, source, nelems, sig_addr, sig_value, sig_op, pe), op)
#define HEDDLE_CONTIGUOUS_NAMES(S, put_name, get_name, T, width)            \
  HEDDLE_COPY_NAMES(S, put_name, T, put<width>)                             \
  HEDDLE_COPY_NAMES(S, put_name##_nbi, T, put_nbi<width>)                   \
  HEDDLE_COPY_NAMES(S, get_name, T, get<width>)                             \
  HEDDLE_COPY_NAMES(S, get_name##_nbi, T, get_nbi<width>)                   \
  HEDDLE_PUT_SIGNAL_NAMES(S, put_name##_signal, T, put_signal<width>)       \
  HEDDLE_PUT_SIGNAL_NAMES(S, put_name##_signal_nbi, T, put_signal<width>)
#define HEDDLE_TYPED_TRANSFER_NAMES(t, T, S)                                                                 \
  HEDDLE_AT_HOST_THREAD_AND_STREAM(S, void, _##t##_p, (T* dest, T value, int pe), (dest, value, pe), put_value) \
  HEDDLE_AT_HOST_THREAD_AND_STREAM(S, T, _##t##_g, (const T* source, int pe), (source, pe), get_value)       \
  HEDDLE_CONTIGUOUS_NAMES(S, _##t##_put, _##t##_get, T, sizeof(T))                                           \
  HEDDLE_STRIDED_NAMES(S, _##t##_iput, T, put_strided<sizeof(T)>)                                            \
  HEDDLE_STRIDED_NAMES(S, _##t##_iget, T, get_strided<sizeof(T)>)
#define HEDDLE_SIZED_TRANSFER_NAMES(bits, width, S)               \
  HEDDLE_CONTIGUOUS_NAMES(S, _put##bits, _get##bits, void, width) \
  HEDDLE_STRIDED_NAMES(S, _iput##bits, void, put_strided<width>)  \
  HEDDLE_STRIDED_NAMES(S, _iget##bits, void, get_strided<width>)
#define HEDDLE_TRANSFER_NAMES(S)                                                               \
  HEDDLE_RMA_TYPES(HEDDLE_TYPED_TRANSFER_NAMES, S) HEDDLE_WIDTHS(HEDDLE_SIZED_TRANSFER_NAMES, S) \
  HEDDLE_CONTIGUOUS_NAMES(S, _putmem, _getmem, void, 1)

// Queue pairs. A PE has one queue to each other, in which all keeps its order, so the handle is left out.
#define HEDDLE_QUEUED_AT(S, R, name, params, args, op, Group) \
  S##_DEVICE(R, nvshmemx_qp##name, (HEDDLE_UNPACK params, nvshmemx_qp_handle_t), args, op, Group)
#define HEDDLE_QUEUED_AT_GROUPS(S, name, params, args, op)                                                  \
  HEDDLE_QUEUED_AT(S, void, name, params, args, op, Thread)                                                 \
  HEDDLE_QUEUED_AT(S, void, name##_warp, params, args, op, Warp)                                            \
  HEDDLE_QUEUED_AT(S, void, name##_block, params, args, op, Block)
#define HEDDLE_QUEUED_COPY_NAMES(S, t, T, suffix)                                                           \
  HEDDLE_QUEUED_AT_GROUPS(S, t##_put##suffix, (T* dest, const T* source, size_t nelems, int pe),            \
                          (dest, source, nelems, pe), put##suffix<sizeof(T)>)                               \
  HEDDLE_QUEUED_AT_GROUPS(S, t##_get##suffix, (T* dest, const T* source, size_t nelems, int pe),            \
                          (dest, source, nelems, pe), get##suffix<sizeof(T)>)                               \
  HEDDLE_QUEUED_AT_GROUPS(S, t##_put_signal##suffix,                                                        \
                          (T* dest, const T* source, size_t nelems, uint64_t* sig_addr, uint64_t sig_value, \
                           int sig_op, int pe),                                                             \
                          (dest, source, nelems, sig_addr, sig_value, sig_op, pe), put_signal<sizeof(T)>)
#define HEDDLE_TYPED_QUEUED_NAMES(t, T, S)                                                                  \
  HEDDLE_QUEUED_AT(S, void, _##t##_p, (T* dest, T value, int pe), (dest, value, pe), put_value, Thread)     \
  HEDDLE_QUEUED_AT(S, T, _##t##_g, (const T* source, int pe), (source, pe), get_value, Thread)              \
  HEDDLE_QUEUED_COPY_NAMES(S, _##t, T, ) HEDDLE_QUEUED_COPY_NAMES(S, _##t, T, _nbi)
#define HEDDLE_QUEUED_NAMES(S)                                                                              \
  HEDDLE_RMA_TYPES(HEDDLE_TYPED_QUEUED_NAMES, S)                                                            \
  HEDDLE_QUEUED_AT(S, void, _signal_op, (uint64_t* sig_addr, uint64_t sig_value, int sig_op, int pe),       \
                   (sig_addr, sig_value, sig_op, pe), signal_op, Thread)

// Signals.
#define HEDDLE_SIGNAL_NAMES(S)                                                                             \
  S##_SHARED(void, nvshmemx_signal_op, (uint64_t* sig_addr, uint64_t sig_value, int sig_op, int pe),       \
             (sig_addr, sig_value, sig_op, pe), signal_op)                                                 \
  HEDDLE_AT_STREAM(S, void, _signal_op, (uint64_t* sig_addr, uint64_t sig_value, int sig_op, int pe),      \
                   (sig_addr, sig_value, sig_op, pe), signal_op)                                           \
  HEDDLE_AT_HOST_AND_THREAD(S, uint64_t, _signal_fetch, (const uint64_t* sig_addr), (sig_addr), signal_fetch) \
  HEDDLE_AT_THREAD(S, uint64_t, _signal_wait_until, (uint64_t* sig_addr, int cmp, uint64_t cmp_value),     \
                   (sig_addr, cmp, cmp_value), signal_wait_until)                                          \
  HEDDLE_AT_STREAM(S, void, _signal_wait_until, (uint64_t* sig_addr, int cmp, uint64_t cmp_value),         \
                   (sig_addr, cmp, cmp_value), wait_until)

// Atomics.
#define HEDDLE_UPDATE_NAME(S, R, name, T, op) \
  HEDDLE_AT_HOST_AND_THREAD(S, R, name, (T* dest, T value, int pe), (dest, value, pe), op)
#define HEDDLE_UPDATE_NAMES(t, T, S, verb, Op)                                   \
  HEDDLE_UPDATE_NAME(S, void, _##t##_atomic##verb, T, update<::heddle::abi::Update::Op>) \
  HEDDLE_UPDATE_NAME(S, T, _##t##_atomic_fetch##verb, T, fetch_update<::heddle::abi::Update::Op>)
#define HEDDLE_STANDARD_ATOMIC_NAMES(t, T, S)                                                                \
  HEDDLE_UPDATE_NAMES(t, T, S, _add, add)                                                                    \
  HEDDLE_AT_HOST_AND_THREAD(S, void, _##t##_atomic_inc, (T* dest, int pe), (dest, pe), increment)            \
  HEDDLE_AT_HOST_AND_THREAD(S, T, _##t##_atomic_fetch_inc, (T* dest, int pe), (dest, pe), fetch_increment)   \
  HEDDLE_AT_HOST_AND_THREAD(S, T, _##t##_atomic_compare_swap, (T* dest, T cond, T value, int pe),            \
                            (dest, cond, value, pe), compare_swap)
#define HEDDLE_EXTENDED_ATOMIC_NAMES(t, T, S)                                                          \
  HEDDLE_AT_HOST_AND_THREAD(S, T, _##t##_atomic_fetch, (const T* source, int pe), (source, pe), fetch) \
  HEDDLE_UPDATE_NAME(S, void, _##t##_atomic_set, T, update<::heddle::abi::Update::set>)                \
  HEDDLE_UPDATE_NAME(S, T, _##t##_atomic_swap, T, fetch_update<::heddle::abi::Update::set>)
#define HEDDLE_FLOAT_ADD_NAMES(t, T, S)                                                              \
  S##_SHARED(void, nvshmemx_##t##_atomic_add, (T* dest, T value, int pe), (dest, value, pe),         \
             update<::heddle::abi::Update::float_add>)                                               \
  S##_SHARED(T, nvshmemx_##t##_atomic_fetch_add, (T* dest, T value, int pe), (dest, value, pe),      \
             fetch_update<::heddle::abi::Update::float_add>)
#define HEDDLE_ATOMIC_NAMES(S)                                       \
  HEDDLE_FLOAT_ATOMIC_TYPES(HEDDLE_FLOAT_ADD_NAMES, S)               \
  HEDDLE_STANDARD_ATOMIC_TYPES(HEDDLE_STANDARD_ATOMIC_NAMES, S)      \
  HEDDLE_EXTENDED_ATOMIC_TYPES(HEDDLE_EXTENDED_ATOMIC_NAMES, S)      \
  HEDDLE_BITWISE_ATOMIC_TYPES(HEDDLE_UPDATE_NAMES, S, _and, bit_and) \
  HEDDLE_BITWISE_ATOMIC_TYPES(HEDDLE_UPDATE_NAMES, S, _or, bit_or)   \
  HEDDLE_BITWISE_ATOMIC_TYPES(HEDDLE_UPDATE_NAMES, S, _xor, bit_xor)

// Waits and tests. `Wanted` is one value for all variables, or a vector of them.
#define HEDDLE_SET_NAME(AT, S, R, name, T, Wanted, op)                                 \
  AT(S, R, name, (T* ivars, size_t nelems, const int* status, int cmp, Wanted wanted), \
     (ivars, nelems, status, cmp, wanted), op)
#define HEDDLE_SOME_NAME(S, name, T, Wanted, op)                                                              \
  HEDDLE_AT_THREAD(S, size_t, name,                                                                           \
                   (T* ivars, size_t nelems, size_t* indices, const int* status, int cmp, Wanted wanted),     \
                   (ivars, nelems, indices, status, cmp, wanted), op)
#define HEDDLE_SET_NAMES(S, t, T, Wanted, suffix)                                                              \
  HEDDLE_SET_NAME(HEDDLE_AT_THREAD_AND_STREAM, S, void, t##_wait_until_all##suffix, T, Wanted, wait_until_all) \
  HEDDLE_SET_NAME(HEDDLE_AT_THREAD, S, size_t, t##_wait_until_any##suffix, T, Wanted, wait_until_any)          \
  HEDDLE_SOME_NAME(S, t##_wait_until_some##suffix, T, Wanted, wait_until_some)                                 \
  HEDDLE_SET_NAME(HEDDLE_AT_THREAD, S, int, t##_test_all##suffix, T, Wanted, test_all)                         \
  HEDDLE_SET_NAME(HEDDLE_AT_THREAD, S, size_t, t##_test_any##suffix, T, Wanted, test_any)                      \
  HEDDLE_SOME_NAME(S, t##_test_some##suffix, T, Wanted, test_some)
#define HEDDLE_TYPED_WAIT_NAMES(t, T, S)                                                                \
  HEDDLE_AT_THREAD_AND_STREAM(S, void, _##t##_wait_until, (T* ivar, int cmp, T wanted), (ivar, cmp, wanted), \
                              wait_until)                                                               \
  HEDDLE_AT_THREAD(S, int, _##t##_test, (T* ivar, int cmp, T wanted), (ivar, cmp, wanted), test)        \
  HEDDLE_SET_NAMES(S, _##t, T, T, ) HEDDLE_SET_NAMES(S, _##t, T, const T*, _vector)

// Collectives.
#define HEDDLE_COLLECTIVE_NAMES(S, name, T, op)                                                     \
  HEDDLE_AT_ALL_SCOPES(S, int, name, (nvshmem_team_t team, T* dest, const T* source, size_t nelems), \
                       (team, dest, source, nelems), op)
#define HEDDLE_MOVEMENT_NAMES(S, prefix, suffix, T)                                                \
  HEDDLE_COLLECTIVE_NAMES(S, prefix##fcollect##suffix, T, fcollect)                                \
  HEDDLE_COLLECTIVE_NAMES(S, prefix##alltoall##suffix, T, alltoall)                                \
  HEDDLE_AT_ALL_SCOPES(S, int, prefix##broadcast##suffix,                                          \
                       (nvshmem_team_t team, T* dest, const T* source, size_t nelems, int root),   \
                       (team, dest, source, nelems, root), broadcast)
#define HEDDLE_TYPED_MOVEMENT_NAMES(t, T, S)                                                                 \
  HEDDLE_MOVEMENT_NAMES(S, _##t##_, , T)                                                                     \
  HEDDLE_AT_HOST_AND_THREAD(S, int, _##t##_alltoalls,                                                        \
                            (nvshmem_team_t team, T* dest, const T* source, ptrdiff_t dst, ptrdiff_t sst,    \
                             size_t nelems),                                                                 \
                            (team, dest, source, dst, sst, nelems), alltoalls)
#define HEDDLE_REDUCTION_NAMES(t, T, S, verb, Op)                                        \
  HEDDLE_COLLECTIVE_NAMES(S, _##t##verb##_reduce, T, reduce<::heddle::abi::Operator::Op>) \
  HEDDLE_COLLECTIVE_NAMES(S, _##t##verb##_reducescatter, T, reducescatter<::heddle::abi::Operator::Op>)
// Untyped, since C, C++ and CUDA each have their own complex types.
#define HEDDLE_COMPLEX_NAMES(S, name, Part, Op)                                                             \
  HEDDLE_COLLECTIVE_NAMES(S, name##_reduce, void, OfComplex<Part>::With<::heddle::abi::Operator::Op>::reduce) \
  HEDDLE_COLLECTIVE_NAMES(S, name##_reducescatter, void,                                                    \
                          OfComplex<Part>::With<::heddle::abi::Operator::Op>::reducescatter)
#define HEDDLE_TEAM_NAMES(S)                                                                          \
  HEDDLE_AT_ALL_SCOPES(S, int, _barrier, (nvshmem_team_t team), (team), barrier)                      \
  HEDDLE_AT_ALL_SCOPES(S, int, _team_sync, (nvshmem_team_t team), (team), sync)                       \
  S##_DEVICE(int, nvshmemx_barrier_warpgroup, (nvshmem_team_t team), (team), barrier, Warpgroup)      \
  HEDDLE_RMA_TYPES(HEDDLE_TYPED_MOVEMENT_NAMES, S) HEDDLE_MOVEMENT_NAMES(S, _, mem, void)             \
  HEDDLE_REDUCE_TYPES(HEDDLE_REDUCTION_NAMES, S, _sum, sum)                                           \
  HEDDLE_REDUCE_TYPES(HEDDLE_REDUCTION_NAMES, S, _prod, prod)                                         \
  HEDDLE_REDUCE_TYPES(HEDDLE_REDUCTION_NAMES, S, _min, min)                                           \
  HEDDLE_REDUCE_TYPES(HEDDLE_REDUCTION_NAMES, S, _max, max)                                           \
  HEDDLE_BITWISE_REDUCE_TYPES(HEDDLE_REDUCTION_NAMES, S, _and, bit_and)                               \
  HEDDLE_BITWISE_REDUCE_TYPES(HEDDLE_REDUCTION_NAMES, S, _or, bit_or)                                 \
  HEDDLE_BITWISE_REDUCE_TYPES(HEDDLE_REDUCTION_NAMES, S, _xor, bit_xor)                               \
  HEDDLE_COMPLEX_NAMES(S, _complexf_sum, float, sum) HEDDLE_COMPLEX_NAMES(S, _complexf_prod, float, prod)   \
  HEDDLE_COMPLEX_NAMES(S, _complexd_sum, double, sum) HEDDLE_COMPLEX_NAMES(S, _complexd_prod, double, prod) \
  S##_DEVICE(int, nvshmemx_double2_maxloc_reduce_block,                                               \
             (nvshmem_team_t team, double2* dest, const double2* source, size_t nelems),              \
             (team, dest, source, nelems), reduce<::heddle::abi::Operator::maxloc>, Block)

#define HEDDLE_ONE_SIDED_NAMES(S)                                      \
  HEDDLE_TRANSFER_NAMES(S) HEDDLE_SIGNAL_NAMES(S) HEDDLE_ATOMIC_NAMES(S) \
  HEDDLE_WAIT_TYPES(HEDDLE_TYPED_WAIT_NAMES, S) HEDDLE_QUEUED_NAMES(S)

#define HEDDLE_NVSHMEM_NAMES(S) HEDDLE_ONE_SIDED_NAMES(S) HEDDLE_TEAM_NAMES(S)

// clang-format on
// NOLINTEND(bugprone-macro-parentheses)
