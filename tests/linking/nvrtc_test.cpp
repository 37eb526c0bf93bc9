// A kernel compiled at run time, loaded as a module and as a library.
#include <dlfcn.h>

#include "tests/linking/fixture.hpp"
#include "tests/linking/nvrtc.hpp"

namespace heddle::test {
namespace {

// Looked up at run time, so that the test links on a machine without a driver.
#define DRIVER(name) reinterpret_cast<decltype(&name)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name))

TEST_F(Linking, AnNvrtcKernel) {
  int device = 0;
  cudaDeviceProp gpu{};
  check(cudaGetDevice(&device), "cudaGetDevice");
  check(cudaGetDeviceProperties(&gpu, device), "cudaGetDeviceProperties");
  const std::string cubin = compile_at_run_time("#include <loaded.cuh>", gpu.major * 10 + gpu.minor);
  const auto run = [&](CUmodule module) {
    CUfunction kernel = nullptr;
    Findings* argument = findings.data();
    void* arguments[] = {&argument};
    ASSERT_EQ(DRIVER(cuModuleGetFunction)(&kernel, module, "kernel"), CUDA_SUCCESS);
    ASSERT_EQ(DRIVER(cuLaunchKernel)(kernel, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr),
              CUDA_SUCCESS);
    check(cudaDeviceSynchronize(), "the kernel");
    expect_the_job();
  };

  CUmodule module = nullptr;
  ASSERT_EQ(DRIVER(cuModuleLoadData)(&module, cubin.data()), CUDA_SUCCESS);
  ASSERT_EQ(nvshmemx_cumodule_init(module), 0);
  run(module);
  EXPECT_EQ(nvshmemx_cumodule_finalize(module), 0);
  EXPECT_EQ(DRIVER(cuModuleUnload)(module), CUDA_SUCCESS);

  CUlibrary library = nullptr;
  ASSERT_EQ(DRIVER(cuLibraryLoadData)(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
            CUDA_SUCCESS);
  ASSERT_EQ(nvshmemx_culibrary_init(library), 0);
  ASSERT_EQ(DRIVER(cuLibraryGetModule)(&module, library), CUDA_SUCCESS);
  run(module);
  EXPECT_EQ(nvshmemx_culibrary_finalize(library), 0);
  EXPECT_EQ(DRIVER(cuLibraryUnload)(library), CUDA_SUCCESS);
}

}  // namespace
}  // namespace heddle::test
