// What a GEMM needs of Hopper: barriers in shared memory, tensor copies, and wgmma.
#pragma once

#include <cuda.h>

#include <cstdint>

namespace hopper {

__device__ inline uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

struct Barrier {
  uint64_t bits;

  __device__ void start(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals));
  }
  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }
  /// Once, after all that the warp's lanes have done.
  __device__ void arrive_as_warp() {
    __syncwarp();
    if (threadIdx.x % 32 == 0) arrive();
  }
  /// The phase also waits for copies of so many bytes.
  __device__ void arrive_expecting(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                 : "memory");
  }
  __device__ void wait(uint32_t parity) const {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again; }" ::
            "r"(shared_address(this)),
        "r"(parity)
        : "memory");
  }
};

__device__ inline void copy_box(void* to, const CUtensorMap& matrix, int row, int column, Barrier& done) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], "
      "[%4];" ::"r"(shared_address(to)),
      "l"(&matrix), "r"(column), "r"(row), "r"(shared_address(&done))
      : "memory");
}

/// The thread's later copies see the global memory that its loads would.
__device__ inline void order_copies() { asm volatile("fence.proxy.async.global;" ::: "memory"); }

__device__ inline void copy_bytes(void* to, const void* from, int bytes, Barrier& done) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
          shared_address(to)),
      "l"(from), "r"(bytes), "r"(shared_address(&done))
      : "memory");
}

/// Rows of 64 bf16 under the 128-byte swizzle, from some column of the first on.
__device__ inline uint64_t operand_at(const void* first) {
  constexpr uint64_t kEightRowsApart = uint64_t{1024 / 16} << 32;
  constexpr uint64_t kSwizzled = uint64_t{1} << 62;
  return (shared_address(first) & 0x3ffff) / 16 | uint64_t{1} << 16 | kEightRowsApart | kSwizzled;
}

/// A warpgroup's 64 x 128 sums become a times b transposed, over 16 columns, plus themselves if `adds`.
__device__ inline void multiply(float (&d)[64], uint64_t a, uint64_t b, bool adds) {
#define EIGHT(i)                                                                              \
  "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), \
      "+f"(d[i + 6]), "+f"(d[i + 7])
  asm volatile(
      "{ .reg .pred adds; setp.ne.u32 adds, %66, 0; wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
      "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
      "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
      "}, %64, %65, adds, 1, 1, 0, 0; }"
      : EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24), EIGHT(32), EIGHT(40), EIGHT(48), EIGHT(56)
      : "l"(a), "l"(b), "r"(uint32_t{adds}));
#undef EIGHT
}

__device__ inline void begin_multiplies() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_multiplies() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int kStillRunning>
__device__ void await_multiplies() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kStillRunning) : "memory");
}
/// Keeps the compiler from reading a sum before the wait.
__device__ inline void settle(float& sum) { asm volatile("" : "+f"(sum)::"memory"); }

}  // namespace hopper
