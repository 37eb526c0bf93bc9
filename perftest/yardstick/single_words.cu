// The rate of single-element puts and gets, written to the NVSHMEM API and built against either library.
// Each PE walks an array of its right-hand neighbour. Prints CSV: call,blocks,us,check.
#include <mpi.h>
#include <nvshmem.h>
#include <nvshmemx.h>

#include <algorithm>
#include <cstdio>
#include <vector>

namespace {

constexpr int kElements = 4 << 20;
constexpr int kThreads = 512;
constexpr int kSamples = 9;

enum class Call : uint8_t { put_computed, put_loaded, get };

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
  MPI_Abort(MPI_COMM_WORLD, 2);
}

// `src` holds each element's index, and so should `dst` afterwards.
template <Call kCall>
__global__ void __launch_bounds__(kThreads) walk(float* dst, const float* src, int count, int pe) {
  const auto step = static_cast<int>(gridDim.x * blockDim.x);
  for (auto i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); i < count; i += step) {
    if constexpr (kCall == Call::put_computed) nvshmem_float_p(dst + i, static_cast<float>(i), pe);
    if constexpr (kCall == Call::put_loaded) nvshmem_float_p(dst + i, src[i], pe);
    if constexpr (kCall == Call::get) dst[i] = nvshmem_float_g(src + i, pe);
  }
}

struct Arrays {
  std::vector<float> indices;
  float* src;
  float* dst;
};

/// Prints the median time of the slowest PE, and tells whether every PE got the right elements.
template <Call kCall>
bool time_row(const char* name, unsigned blocks, const Arrays& arrays) {
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  check(cudaMemset(arrays.dst, 0xff, kElements * sizeof(float)));
  const int pe = (nvshmem_my_pe() + 1) % nvshmem_n_pes();
  const cudaLaunchConfig_t config{blocks, kThreads, 0, nullptr, nullptr, 0};
  std::vector<float> milliseconds(kSamples);
  for (float& sample : milliseconds) {
    nvshmemx_barrier_all_on_stream(nullptr);
    check(cudaEventRecord(start));
    check(cudaLaunchKernelEx(&config, walk<kCall>, arrays.dst, arrays.src, kElements, pe));
    check(cudaEventRecord(stop));
    check(cudaEventSynchronize(stop));
    check(cudaEventElapsedTime(&sample, start, stop));
  }
  check(cudaEventDestroy(start));
  check(cudaEventDestroy(stop));
  MPI_Allreduce(MPI_IN_PLACE, milliseconds.data(), kSamples, MPI_FLOAT, MPI_MAX, MPI_COMM_WORLD);
  std::sort(milliseconds.begin(), milliseconds.end());

  std::vector<float> found(kElements);
  check(cudaMemcpy(found.data(), arrays.dst, kElements * sizeof(float), cudaMemcpyDeviceToHost));
  int right = found == arrays.indices ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (nvshmem_my_pe() == 0) {
    std::printf("%s,%u,%.1f,%s\n", name, blocks, milliseconds[kSamples / 2] * 1000,
                right != 0 ? "ok" : "WRONG");
  }
  return right != 0;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int gpus = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  check(cudaGetDeviceCount(&gpus));
  check(cudaSetDevice(rank % gpus));
  MPI_Comm world = MPI_COMM_WORLD;
  nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
  attributes.mpi_comm = &world;
  nvshmemx_init_attr(NVSHMEMX_INIT_WITH_MPI_COMM, &attributes);

  const auto allocate = [] { return static_cast<float*>(nvshmem_malloc(kElements * sizeof(float))); };
  Arrays arrays{std::vector<float>(kElements), allocate(), allocate()};
  for (int i = 0; i < kElements; ++i) arrays.indices[i] = static_cast<float>(i);
  check(cudaMemcpy(arrays.src, arrays.indices.data(), kElements * sizeof(float), cudaMemcpyHostToDevice));

  bool right = true;
  for (const unsigned blocks : {1, 32}) {
    right &= time_row<Call::put_computed>("p of a computed value", blocks, arrays);
    right &= time_row<Call::put_loaded>("p of a loaded value", blocks, arrays);
    right &= time_row<Call::get>("g", blocks, arrays);
  }
  nvshmem_free(arrays.dst);
  nvshmem_free(arrays.src);
  nvshmem_finalize();
  MPI_Finalize();
  return right ? 0 : 1;
}
