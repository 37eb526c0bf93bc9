#define HEDDLE_NVSHMEM_3_4_5
#include <nvshmemx.h>

#include "tests/support/launch.hpp"
#include "tests/tiles/kernels.hpp"

static_assert(NVSHMEM_VENDOR_VERSION == 30405);

namespace heddle::test {
namespace {

__global__ void sum_for_pe_0(float* dst, float* src) {
  const auto one = nvshmemx::make_shape(ConstInt<1>{}, ConstInt<1>{});
  const nvshmemx::Tensor to(dst, nvshmemx::make_layout(one, one));
  using T = std::remove_const_t<decltype(to)>;
  nvshmemx::tile_sum_reduce<T, T, nvshmemx::shape<>, nvshmemx::NVLS_ONE_SHOT_PULL_NBI>(
      NVSHMEM_TEAM_WORLD, T(src, to.layout()), to, {}, {}, 0, 0);
}

}  // namespace

void reduce_as_in_3_4_5(float* dst, float* src) { run({}, sum_for_pe_0, dst, src); }

}  // namespace heddle::test
