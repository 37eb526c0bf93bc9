#include "tests/reduce_copy/mover.cuh"
#include "tests/support/affine.hpp"

namespace heddle::test {

std::span<const Mover> side_movers() {
  using enum SideKind;
  static const Mover kMovers[] = {
      MOVER(u8, none, uint8_t, Copy, pointer, pointer),
      MOVER(u16, none, uint16_t, Copy, pointer, strided, Warp),
      MOVER(u32, none, uint32_t, Copy, pointer, indexed, Thread),
      MOVER(u64, none, uint64_t, Copy, pointer, team, Grid, 3),
      MOVER(f32, sum, float, Sum, strided, pointer, Warpgroup),
      MOVER(f32, sum, float, Sum, pointer, team, Warp, 1),
      MOVER(u32, sum, uint32_t, Sum, indexed, strided, Thread, 4),
      MOVER(other, other, Affine, Compose, team, pointer, Grid),
      MOVER(f32, sum, float, Sum, team, team),
  };
  return kMovers;
}

std::span<const Mover> multicast_movers() {
  using enum SideKind;
  static const Mover kMovers[] = {
      MOVER(u8, none, uint8_t, Copy, pointer, multicast),
      MOVER(u16, none, uint16_t, Copy, pointer, multicasts, Thread),
      MOVER(u8, bit_xor, uint8_t, Xor, multicast, pointer, Warp),
      MOVER(bf16, sum, __nv_bfloat16, Sum, multicast, multicast),
      MOVER(f16, max, __half, Max, multicasts, strided),
      MOVER(f32, sum, float, Sum, multicasts, multicasts, Grid),
      MOVER(i64, min, int64_t, Min, multicast, team),
      MOVER(i8, prod, int8_t, Prod, team, multicast),
  };
  return kMovers;
}

}  // namespace heddle::test
