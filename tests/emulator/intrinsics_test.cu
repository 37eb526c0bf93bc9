// Atomics, bit functions and conversions, against the values that CUDA documents.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "tests/emulator/support.cuh"

namespace heddle::test {
namespace {

TEST(Atomics, AreAtomicAcrossBlocks) {
  struct {
    double sum = 0;
    __half half_sum{0.0F};
    unsigned long long difference = 0;
    int least = 0, wrapped = INT32_MAX, lock = 0, locked_count = 0;
    unsigned up = 0, down = 0;
  } cells;
  EXPECT_OK(run_lambda({.grid = 16, .block = 64}, [&] {
    atomicAdd(&cells.sum, 0.5);
    atomicAdd(&cells.half_sum, __half(1.0F));
    atomicSub_system(&cells.difference, 1);
    atomicMin(&cells.least, -static_cast<int>(threadIdx.x + blockIdx.x));
    atomicAdd(&cells.wrapped, 1);
    atomicInc(&cells.up, 9);
    atomicDec(&cells.down, 9);
    while (atomicCAS(&cells.lock, 0, 1) != 0) {
    }
    const int count = cells.locked_count;
    __threadfence();
    cells.locked_count = count + 1;
    atomicExch(&cells.lock, 0);
  }));
  EXPECT_EQ(cells.sum, 512);
  EXPECT_EQ(__half2float(cells.half_sum), 1024);
  EXPECT_EQ(cells.difference, -1024ULL);
  EXPECT_EQ(cells.least, -78);
  EXPECT_EQ(cells.wrapped, INT32_MIN + 1023);
  EXPECT_EQ(cells.up, 4U);
  EXPECT_EQ(cells.down, 6U);
  EXPECT_EQ(cells.locked_count, 1024);
}

TEST(Intrinsics, Bits) {
  EXPECT_EQ(__clz(0), 32);
  EXPECT_EQ(__clzll(1), 63);
  EXPECT_EQ(__ffs(0), 0);
  EXPECT_EQ(__ffsll(1ULL << 40), 41);
  EXPECT_EQ(__brev(0x80000003), 0xC0000001);
  EXPECT_EQ(__byte_perm(0x33221100, 0x77665544, 0x7140), 0x77114400U);
  EXPECT_EQ(__funnelshift_l(0xAB000000, 0x12, 40), 0x12ABU);
  EXPECT_EQ(__funnelshift_r(0x1200, 0xAB, 8), 0xAB000012);
  EXPECT_EQ(__mulhi(-2, 1 << 30), -1);
  EXPECT_EQ(__umul64hi(1ULL << 63, 6), 3U);
  EXPECT_EQ(__mul24(0x1FFFFFF, 3), -3);
  EXPECT_EQ(__hiloint2double(__double2hiint(-0.1), __double2loint(-0.1)), -0.1);
}

TEST(Intrinsics, ConversionsRoundAndSaturate) {
  EXPECT_EQ(__float2int_rn(2.5F), 2);
  EXPECT_EQ(__float2int_rd(-0.5F), -1);
  EXPECT_EQ(__float2int_rz(1e20F), INT32_MAX);
  EXPECT_EQ(__float2int_ru(NAN), 0);
  EXPECT_EQ(__double2ull_rz(-3), 0U);
  EXPECT_EQ(__half2int_rn(__half(3.5F)), 4);
  EXPECT_EQ(__saturatef(NAN), 0);
  EXPECT_EQ(::min(NAN, 2.0F), 2);
  EXPECT_EQ(::max(2.0F, NAN), 2);
  EXPECT_EQ(::min(-1, 2U), 2U);
}

TEST(Intrinsics, NarrowFloatsRoundOnce) {
  EXPECT_EQ(__half2float(hsqrt(__half(9.0F))), 3);
  EXPECT_EQ(__bfloat162float(h2rcp(__nv_bfloat162(2.0F, 4.0F)).y), 0.25F);
  // 17 * 17 lies halfway between 288 and 290, so an addend too small for a double still decides.
  const __nv_bfloat16 factor = 17.0F;
  EXPECT_EQ(__bfloat162float(__hfma(factor, factor, __nv_bfloat16(1e-30F))), 290);
  EXPECT_EQ(__bfloat162float(__hfma(factor, factor, __nv_bfloat16(0.0F))), 288);
}

}  // namespace
}  // namespace heddle::test
