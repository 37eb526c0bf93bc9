#define NVSHMEMX_ENABLE_TRANSPORT_POLICY
#include <nvshmemx.h>

#include "tests/fabric/lent_kernels.hpp"

namespace heddle::test {
namespace {

__device__ void copy_by_block(unsigned char* dst, const unsigned char* src, size_t bytes) {
  __syncthreads();
  for (size_t i = threadIdx.x; i < bytes && dst != src; i += blockDim.x) dst[i] = src[i];
  __syncthreads();
}

/// Lends memory, and gives the transfer's local side.
__device__ unsigned char* lend(const LentTransfer& t) {
  extern __shared__ __align__(16) unsigned char shared[];
  nvshmemx_give_smem(shared, t.lent_bytes);
  unsigned char* const side = t.shared_offset < 0 ? t.local : shared + kMostLentBytes + t.shared_offset;
  copy_by_block(side, t.local, t.bytes);
  return side;
}

// clang-format off
#define TRANSFER(prefix, suffix, leads) {                                                                  \
  if (t.kind == abi::Kind::get) {                                                                          \
    t.blocking ? prefix##_getmem##suffix(side, t.symmetric, t.bytes, t.pe)                                 \
               : prefix##_getmem_nbi##suffix(side, t.symmetric, t.bytes, t.pe);                            \
    if (t.outcome != nullptr && (leads)) *t.outcome = side[0] != t.local[0];                               \
  } else {                                                                                                 \
    if (t.kind == abi::Kind::put_signal)                                                                   \
      prefix##_putmem_signal_nbi##suffix(t.symmetric, side, t.bytes, t.signal, 5, NVSHMEM_SIGNAL_ADD, t.pe); \
    else if (t.blocking) prefix##_putmem##suffix(t.symmetric, side, t.bytes, t.pe);                        \
    else prefix##_putmem_nbi##suffix(t.symmetric, side, t.bytes, t.pe);                                    \
    if (!t.blocking) nvshmemx_flush##suffix();                                                             \
    for (size_t i = 0; i < t.bytes && side != t.local && (leads); ++i) side[i] = 0;                        \
  }                                                                                                        \
  if (!t.blocking) prefix##_quiet##suffix(); }
// clang-format on

__global__ void __launch_bounds__(kLendingThreads) transfer_with_loan(LentTransfer t) {
  unsigned char* const side = lend(t);
  const bool is_last = threadIdx.x == kLendingThreads - 1;
  if (t.scope == abi::Scope::thread && is_last) TRANSFER(nvshmem, , true)
  if (t.scope == abi::Scope::warp && threadIdx.x >= 32) TRANSFER(nvshmemx, _warp, is_last)
  if (t.scope == abi::Scope::block) TRANSFER(nvshmemx, _block, is_last)
  if (t.signal != nullptr && is_last) nvshmemx_signal_op(t.signal + 1, 7, NVSHMEM_SIGNAL_SET, t.pe);
  // Before the release, which would complete what the quiet has not.
  if (t.kind == abi::Kind::get) copy_by_block(t.local, side, t.bytes);
  nvshmemx_release_smem();
}

template <class Addressing>
__global__ void __launch_bounds__(kLendingThreads) put_by_engine(LentTransfer t) {
  using nvshmemx::transport_policy::TMA;
  unsigned char* const side = lend(t);
  *t.outcome = nvshmemx_put_nbi<unsigned char, Addressing, TMA, nvshmemx::threadgroup::block>(
      t.symmetric, side, t.bytes, t.pe);
  nvshmemx_release_smem();
}

__global__ void __launch_bounds__(kLendingThreads) sum_with_loan(LentTransfer t) {
  extern __shared__ __align__(16) unsigned char shared[];
  nvshmemx_give_smem(shared, t.lent_bytes);
  const size_t count = t.bytes / sizeof(int);
  int* const source = reinterpret_cast<int*>(t.symmetric);
  nvshmemx_int_sum_reduce_block(NVSHMEM_TEAM_WORLD, source + count, source, count);
  if (threadIdx.x >= 32) nvshmemx_barrier_all_warp();
  nvshmemx_release_smem();
}

}  // namespace

void (*lending_kernel())(LentTransfer) { return transfer_with_loan; }
void (*engine_kernel(bool by_endpoints))(LentTransfer) {
  return by_endpoints ? put_by_engine<nvshmemx::addressing::CFT>
                      : put_by_engine<nvshmemx::addressing::Pointer>;
}
void (*lending_sum_kernel())(LentTransfer) { return sum_with_loan; }

}  // namespace heddle::test
