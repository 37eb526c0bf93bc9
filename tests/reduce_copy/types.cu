#include <cuda_fp8.h>

#include "tests/reduce_copy/mover.cuh"
#include "tests/support/affine.hpp"

namespace heddle::test {
namespace {

/// Elements that are no single word: of 12 bytes, or of 8 or 16 with an alignment of 4.
template <int kSize>
struct Row {
  uint32_t at[kSize];
};

struct AddRows {
  template <int kSize>
  __device__ Row<kSize> operator()(Row<kSize> a, Row<kSize> b) const {
    for (int i = 0; i < kSize; ++i) a.at[i] += b.at[i];
    return a;
  }
};

}  // namespace

std::span<const Mover> type_movers() {
  using enum SideKind;
  static const Mover kMovers[] = {
      MOVER(u8, sum, uint8_t, Sum, indexed, indexed),
      MOVER(i8, min, int8_t, Min, indexed, indexed),
      MOVER(u8, max, uint8_t, Max, indexed, indexed),
      MOVER(i16, max, int16_t, Max, indexed, indexed),
      MOVER(u16, prod, uint16_t, Prod, indexed, indexed),
      MOVER(u32, bit_and, uint32_t, And, indexed, indexed),
      MOVER(i64, sum, int64_t, Sum, indexed, indexed),
      MOVER(f16, sum, __half, Sum, indexed, indexed),
      MOVER(bf16, sum, __nv_bfloat16, Sum, indexed, indexed),
      MOVER(f32, sum, float, Sum, indexed, indexed),
      MOVER(f64, prod, double, Prod, indexed, indexed),
      MOVER(e4m3, sum, __nv_fp8_e4m3, Sum, indexed, indexed),
      MOVER(e5m2, sum, __nv_fp8_e5m2, Sum, indexed, indexed),
      MOVER(other, other, Affine, Compose, indexed, indexed),
      MOVER(u32, sum, Row<2>, AddRows, indexed, indexed),
      MOVER(u32, sum, Row<3>, AddRows, indexed, indexed),
      MOVER(u32, sum, Row<4>, AddRows, indexed, indexed),
  };
  return kMovers;
}

std::span<const Mover> member_movers() {
  using enum SideKind;
  static const Mover kMovers[] = {
      MOVER(f32, sum, float, Sum, team, team, Warpgroup),
      MOVER(bf16, sum, __nv_bfloat16, Sum, team, pointer, Warpgroup),
      MOVER(e4m3, sum, __nv_fp8_e4m3, Sum, team, team, Thread),
      MOVER(i16, prod, int16_t, Prod, team, pointer, Thread),
  };
  return kMovers;
}

std::span<const Mover> row_copiers() {
  using enum SideKind;
  static const Mover kMovers[] = {
      MOVER(u8, none, uint8_t, Copy, pointer, team),
      MOVER(u16, none, uint16_t, Copy, pointer, team, Warp),
      MOVER(u32, none, uint32_t, Copy, pointer, team, Thread),
      MOVER(u64, none, uint64_t, Copy, pointer, pointer, Grid),
  };
  return kMovers;
}

}  // namespace heddle::test
