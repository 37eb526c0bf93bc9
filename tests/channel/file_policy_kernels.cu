// The same calls as in chosen_kernels.cu, built with other defaults. The linker must keep the two apart.
#include <heddle/nvshmem.h>

#include "tests/channel/call.cuh"

namespace heddle::test {
namespace {

struct UnderFilePolicy {
  __device__ static void make(const Call& c, Team team, uint32_t* dst, const uint32_t* src) {
    if (!c.by_nvshmem) return reduce(Block{}, team, dst, src, c.count);
    nvshmemx_uint32_sum_reduce_block(c.team, dst, src, c.count);
  }
};

}  // namespace

void with_file_policy(const Call& c) { run_call<UnderFilePolicy>(c); }

}  // namespace heddle::test
