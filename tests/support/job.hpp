// What a test may ask about the run that it is part of. Free of GoogleTest, so kernels' files can include it.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <string>

namespace heddle::test {

/// The exit code that CTest shows as skipped.
inline constexpr int kSkipped = 77;

/// Whether to sweep the whole matrix (HEDDLE_TEST_FULL=1) rather than the sample that CI runs.
bool full();
/// Whether this program was built against the emulator.
bool emulated();
/// HEDDLE_TEST_SEED, or a fixed value: the same on every PE.
uint64_t seed();
/// An environment variable, or "".
std::string variable(const char* name);
/// An environment variable that holds a whole number. Throws if it holds anything else.
uint64_t number(const char* name, uint64_t fallback);
/// Throws, which fails the running test, unless `status` is cudaSuccess.
void check(cudaError_t status, const char* what);
/// Skew on the host. `delay` in skew.cuh does the same in a kernel.
void sleep_for_microseconds(uint32_t microseconds);

}  // namespace heddle::test
