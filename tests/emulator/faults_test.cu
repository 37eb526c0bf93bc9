// What goes wrong in a kernel is named, and ends all kernels.
#include <cooperative_groups.h>

#include "tests/emulator/support.cuh"

namespace heddle::test {
namespace {

class Faults : public testing::Test {
 protected:
  void TearDown() override { EXPECT_OK(cudaDeviceReset()); }

  template <class Function>
  void expect_fault(const Shape& shape, cudaError_t error, const std::vector<std::string>& words,
                    Function function) {
    testing::internal::CaptureStderr();
    const cudaError_t actual = run_lambda(shape, function);
    const std::string message = testing::internal::GetCapturedStderr();
    EXPECT_EQ(actual, error);
    for (const std::string& word : words) EXPECT_NE(message.find(word), std::string::npos) << message;
  }
};

TEST_F(Faults, AnAssertEndsSpinningKernelsAndSticks) {
  const int never = 0;
  int ran_afterwards = 0;
  cudaStream_t other = nullptr;
  EXPECT_OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  EXPECT_OK(launch_lambda({.grid = 2, .block = 64, .stream = other}, [&] { await(never, 1); }));
  EXPECT_OK(launch_lambda({.stream = other}, [&] { ran_afterwards = 1; }));
  expect_fault({.grid = 4, .block = 64}, cudaErrorAssert,
               {"faults_test.cu:", "block: [3,0,0], thread: [9,0,0]", "!= 9"}, [&] {
                 assert(blockIdx.x != 3 || threadIdx.x != 9);
                 if (threadIdx.x % 2 == 0) await(never, 1);
                 __syncthreads();
               });
  EXPECT_EQ(ran_afterwards, 0);
  void* memory = nullptr;
  EXPECT_EQ(cudaGetLastError(), cudaErrorAssert);
  EXPECT_EQ(cudaGetLastError(), cudaErrorAssert);
  EXPECT_EQ(cudaMalloc(&memory, 8), cudaErrorAssert);
  EXPECT_EQ(cudaStreamQuery(other), cudaErrorAssert);
  EXPECT_OK(cudaDeviceReset());
  EXPECT_OK(run_lambda({.block = 64}, [&] { atomicAdd(&ran_afterwards, 1); }));
  EXPECT_EQ(ran_afterwards, 64);
}

TEST_F(Faults, ADeadlockListsTheBarriers) {
  expect_fault(
      {.block = 64}, cudaErrorLaunchFailure,
      {"deadlock", "63 in __syncthreads", "1 in __syncwarp with mask 0xffffffff, the first being thread 40"},
      [] { threadIdx.x == 40 ? __syncwarp() : __syncthreads(); });
}

TEST_F(Faults, AMaskWithoutTheCaller) {
  expect_fault({.block = 2}, cudaErrorIllegalInstruction, {"thread (1,0,0)", "leaves out the calling lane"},
               [] { __syncwarp(1); });
}

TEST_F(Faults, AGridSyncInAnOrdinaryLaunch) {
  expect_fault({}, cudaErrorLaunchFailure, {"cudaLaunchCooperativeKernel"},
               [] { cooperative_groups::this_grid().sync(); });
}

TEST_F(Faults, AMisalignedAtomic) {
  alignas(8) char bytes[16] = {};
  expect_fault({}, cudaErrorMisalignedAddress, {"misaligned"},
               [&] { atomicAdd(reinterpret_cast<double*>(bytes + 4), 1); });
}

TEST_F(Faults, ALaunchFromAKernel) {
  expect_fault({}, cudaErrorNotSupported, {"inside kernels are not emulated"},
               [] { launch_lambda({}, [] {}); });
}

TEST_F(Faults, ATrap) {
  expect_fault({}, cudaErrorLaunchFailure, {"kernel apply", "__trap"}, [] { __trap(); });
}

}  // namespace
}  // namespace heddle::test
