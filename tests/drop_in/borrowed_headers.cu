// Compiles only if <nvshmem.h> brings what NVSHMEM's own does.
#include <nvshmem.h>

namespace heddle::test {

std::string last_error() { return strerror(errno); }

__global__ void use_borrowed(cuda::atomic<int>* count, __nv_fp8_e4m3* eighth) {
  const auto warp = cooperative_groups::tiled_partition<32>(cooperative_groups::this_thread_block());
  *eighth = __nv_fp8_e4m3(
      static_cast<float>(cooperative_groups::reduce(warp, ++*count, cooperative_groups::plus<int>())));
}

}  // namespace heddle::test
