// Devices, memory and the limits of a launch.
#include "tests/emulator/support.cuh"

namespace heddle::test {
namespace {

__device__ int* pointer_symbol;
__constant__ int table_symbol[4];

__global__ void __launch_bounds__(128) bounded() {}
__global__ void unbounded() {}

TEST(Launches, ImpossibleShapesAreRefused) {
  EXPECT_EQ(launch({.grid = 0}, unbounded), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launch({.grid = {1, 65536}}, unbounded), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launch({.block = {33, 32}}, unbounded), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launch({.block = {1, 1, 65}}, unbounded), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launch({.block = 129}, bounded), cudaErrorInvalidValue);
  EXPECT_OK(run({.block = 128}, bounded));
  EXPECT_EQ(launch({}, +[] {}), cudaErrorInvalidDeviceFunction);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidDeviceFunction);
  EXPECT_OK(cudaGetLastError());
}

TEST(Launches, LargeSharedMemoryNeedsTheOptIn) {
  EXPECT_EQ(launch({.shared_bytes = 100'000}, bounded), cudaErrorInvalidValue);
  EXPECT_EQ(cudaFuncSetAttribute(bounded, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20),
            cudaErrorInvalidValue);
  EXPECT_OK(cudaFuncSetAttribute(bounded, cudaFuncAttributeMaxDynamicSharedMemorySize, 100'000));
  EXPECT_OK(run({.shared_bytes = 100'000}, bounded));
  cudaGetLastError();
}

TEST(Launches, OccupancyIsExactlyWhatACooperativeLaunchTakes) {
  cudaDeviceProp properties{};
  int per_multiprocessor = 0;
  EXPECT_OK(cudaGetDeviceProperties(&properties, 0));
  EXPECT_OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_multiprocessor, unbounded, 200, 0));
  EXPECT_EQ(per_multiprocessor, properties.maxThreadsPerMultiProcessor / 224);
  const unsigned blocks = per_multiprocessor * properties.multiProcessorCount;
  EXPECT_OK(run({.grid = blocks, .block = 200, .cooperative = true}, unbounded));
  EXPECT_EQ(launch({.grid = blocks + 1, .block = 200, .cooperative = true}, unbounded),
            cudaErrorCooperativeLaunchTooLarge);
  cudaGetLastError();

  int grid = 0;
  int block = 0;
  EXPECT_OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, bounded));
  EXPECT_EQ(block, 128);
}

TEST(Devices, TheChosenOneOwnsNewMemory) {
  int count = 0;
  void* memory = nullptr;
  cudaPointerAttributes attributes{};
  EXPECT_OK(cudaGetDeviceCount(&count));
  EXPECT_EQ(cudaSetDevice(count), cudaErrorInvalidDevice);
  EXPECT_OK(cudaSetDevice(count - 1));
  EXPECT_OK(cudaMalloc(&memory, 100));
  EXPECT_OK(cudaSetDevice(0));
  EXPECT_OK(cudaPointerGetAttributes(&attributes, static_cast<char*>(memory) + 99));
  EXPECT_EQ(attributes.type, cudaMemoryTypeDevice);
  EXPECT_EQ(attributes.device, count - 1);
  EXPECT_OK(cudaPointerGetAttributes(&attributes, &count));
  EXPECT_EQ(attributes.type, cudaMemoryTypeUnregistered);
  EXPECT_OK(cudaFree(memory));
  EXPECT_STREQ(cudaGetErrorName(cudaGetLastError()), "cudaErrorInvalidDevice");
}

TEST(Memory, MisuseIsRefused) {
  char* memory = nullptr;
  char host[32] = {};
  EXPECT_EQ(cudaMalloc(&memory, SIZE_MAX), cudaErrorMemoryAllocation);
  EXPECT_OK(cudaMalloc(&memory, 16));
  EXPECT_EQ(cudaMemcpy(memory + 1, host, 16, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  EXPECT_EQ(cudaMemset2D(memory, 8, 0, 1, 3), cudaErrorInvalidValue);
  EXPECT_EQ(cudaMemset2D(memory, 2, 0, 3, 1), cudaErrorInvalidPitchValue);
  EXPECT_EQ(cudaFree(memory + 1), cudaErrorInvalidValue);
  EXPECT_EQ(cudaFreeHost(memory), cudaErrorInvalidValue);
  EXPECT_OK(cudaFree(memory));
  EXPECT_EQ(cudaFree(memory), cudaErrorInvalidValue);
  EXPECT_OK(cudaHostRegister(host, sizeof host, 0));
  EXPECT_EQ(cudaHostRegister(host + 8, 8, 0), cudaErrorHostMemoryAlreadyRegistered);
  EXPECT_OK(cudaHostUnregister(host));
  EXPECT_EQ(cudaHostUnregister(host), cudaErrorHostMemoryNotRegistered);
  cudaGetLastError();
}

TEST(Memory, RectanglesLeaveTheirMarginsAlone) {
  char* memory = nullptr;
  std::string text(12, '?');
  EXPECT_OK(cudaMalloc(&memory, 12));
  EXPECT_OK(cudaMemset(memory, '.', 12));
  EXPECT_OK(cudaMemcpy2D(memory + 1, 4, "abcdef", 2, 2, 3, cudaMemcpyHostToDevice));
  EXPECT_OK(cudaMemset2DAsync(memory + 3, 4, '|', 1, 2));
  EXPECT_OK(cudaMemcpy(text.data(), memory, 12, cudaMemcpyDeviceToHost));
  EXPECT_EQ(text, ".ab|.cd|.ef.");
  EXPECT_OK(cudaFree(memory));
}

TEST(Memory, SymbolsAreWrittenNotFollowed) {
  int result = 0;
  const int* address = &result;
  const int values[2] = {5, 6};
  EXPECT_OK(cudaMemcpyToSymbol(pointer_symbol, &address, sizeof address));
  EXPECT_OK(cudaMemcpyToSymbolAsync(table_symbol, values, sizeof values, 2 * sizeof(int)));
  EXPECT_OK(run_lambda({}, [] { *pointer_symbol = table_symbol[3]; }));
  EXPECT_EQ(result, 6);
  EXPECT_OK(cudaMemcpyFromSymbol(&result, table_symbol, sizeof result, 2 * sizeof(int)));
  EXPECT_EQ(result, 5);
  EXPECT_EQ(cudaMemcpyToSymbol(table_symbol, values, sizeof values, 3 * sizeof(int)), cudaErrorInvalidValue);
  EXPECT_EQ(cudaMemcpyToSymbol(result, values, sizeof result), cudaErrorInvalidSymbol);
  cudaGetLastError();
}

}  // namespace
}  // namespace heddle::test
