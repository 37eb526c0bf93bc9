// A GEMM of tensor parallelism, with its reduce-scatter overlapped (see gemm.cuh), and the same followed by
// the stream call. Both are checked, and with `time` timed at a model's sizes. Needs an H100 or H200.
//   heddle-cc -gencode=arch=compute_90a,code=sm_90a gemm_reducescatter.cu && heddle-run -n 4 ./a.out [time]
#include <cudaTypedefs.h>

#include <heddle/host.hpp>

#include "../timing.cuh"
#include "gemm.cuh"

using hopper::Bf16;
using hopper::kTile;

// Mostly zeros, so that the sums are small integers and exact in bf16.
float element_of(int pe, size_t i) {
  const unsigned drawn = example::mix(pe, i) % 16;
  return drawn > 1 ? 0.0F : 2.0F * static_cast<float>(drawn) - 1;
}

CUtensorMap random_matrix(int seed, int rows, int columns) {
  std::vector<Bf16> elements(static_cast<size_t>(rows) * columns);
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = __float2bfloat16(element_of(seed, i));
  void* encode = nullptr;
  example::check(
      cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, cudaEnableDefault));
  const cuuint64_t extents[] = {static_cast<cuuint64_t>(columns), static_cast<cuuint64_t>(rows)};
  const cuuint64_t pitch = columns * sizeof(Bf16);
  const cuuint32_t box[] = {hopper::kDepth, kTile};
  const cuuint32_t steps[] = {1, 1};
  CUtensorMap map{};
  const CUresult result = reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(encode)(
      &map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, example::upload_ordinary(elements), extents, &pitch, box,
      steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  example::check(static_cast<cudaError_t>(result));
  return map;
}

// Some elements of every tile.
bool is_right(const hopper::Product& p) {
  const std::vector<Bf16> own = example::download(p.own_rows, static_cast<size_t>(p.m / p.pes) * p.n);
  const size_t first_row = static_cast<size_t>(nvshmem_my_pe()) * (p.m / p.pes);
  bool right = true;
  for (size_t i = 0; i < own.size(); i += 1 + example::mix(0, i) % 4096) {
    float wanted = 0;
    for (int pe = 0; pe < p.pes; ++pe) {
      for (int k = 0; k < p.k; ++k)
        wanted +=
            element_of(2 * pe, (first_row + i / p.n) * p.k + k) * element_of(2 * pe + 1, i % p.n * p.k + k);
    }
    right &= __bfloat162float(own[i]) == wanted;
  }
  return right;
}

template <bool kOverlaps>
void launch_gemm(const hopper::Product& p, cudaStream_t stream) {
  example::check(cudaFuncSetAttribute(hopper::gemm<kOverlaps>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                      hopper::kSharedBytes));
  example::check(cudaMemsetAsync(p.turns, 0, sizeof *p.turns, stream));
  hopper::gemm<kOverlaps><<<example::multiprocessors(), hopper::kThreads, hopper::kSharedBytes, stream>>>(p);
}

int main(int argc, char** argv) {
  using namespace example;
  start();
  if (attribute(cudaDevAttrComputeCapabilityMajor) != 9 || !all_pes_are_mapped()) {
    puts("Skipped: this example needs Hopper GPUs that map each other.");
    nvshmem_finalize();
    return 77;
  }
  const bool timed = wants_times(argc, argv);
  const int pes = nvshmem_n_pes();
  const int m = (timed ? 32 / std::min(pes, 32) : 2) * kTile * pes;
  const int n = timed ? 4096 : 3 * kTile;
  const size_t own_count = static_cast<size_t>(m / pes) * n;
  const auto world = heddle::host::Team::world();

  bool correct = true;
  for (const int k : timed ? std::vector{512, 1024, 4096} : std::vector{448}) {
    const hopper::Product p{random_matrix(2 * nvshmem_my_pe(), m, k),
                            random_matrix(2 * nvshmem_my_pe() + 1, n, k),
                            m,
                            n,
                            k,
                            pes,
                            nvshmem_my_pe(),
                            allocate<Bf16>(own_count * pes),
                            allocate<uint64_t>(own_count / kTile / kTile),
                            ordinary<Bf16>(own_count),
                            ordinary<int>(1)};
    const auto measure = [&](const char* way, auto enqueue) {
      check(cudaMemset(p.own_rows, 0xff, own_count * sizeof(Bf16)));
      return labelled(way, time_in_graph(timed ? 10 : 2, timed ? kSamples : 1, enqueue));
    };
    std::string times = measure("overlapped", [&](cudaStream_t stream) {
      launch_gemm<true>(p, stream);
      world.barrier(stream);
    });
    correct &= is_right(p);
    times += measure("then_reducescatter", [&](cudaStream_t stream) {
      launch_gemm<false>(p, stream);
      world.reducescatter(p.own_rows, p.partial, own_count, heddle::host::Reduction::sum(), stream);
    });
    correct &= is_right(p);
    times += measure("gemm_alone", [&](cudaStream_t stream) {
      launch_gemm<false>(p, stream);
      world.barrier(stream);
    });
    if (timed && nvshmem_my_pe() == 0) printf("%d PEs, %d x %d x %d:%s\n", pes, m, n, k, times.c_str());
  }
  return finish("gemm_reducescatter", correct);
}
