// Prints what init costs the dearest PE, and fails if descriptors or memory grow faster than the job.
#include <nvshmem_host.h>

#include <algorithm>
#include <chrono>

#include "tests/support/buffers.hpp"
#include "tests/support/job.hpp"
#include "tests/support/process_usage.hpp"

namespace {

using namespace heddle::test;

template <class Action>
int64_t microseconds_of(Action action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration_cast<std::chrono::microseconds>(std::chrono::steady_clock::now() - start)
      .count();
}

int64_t most(int64_t value) {
  const Buffer<int64_t> buffer(Memory::symmetric, 1);
  buffer.write({value});
  nvshmem_int64_max_reduce(NVSHMEM_TEAM_WORLD, buffer.data(), buffer.data(), 1);
  return buffer.read()[0];
}

bool sums_right(nvshmem_team_t team, int me, int n) {
  constexpr size_t kCount = 1 << 16;
  const Buffer<int> data(Memory::symmetric, kCount);
  data.write(std::vector(kCount, me + 1));
  return nvshmem_int_sum_reduce(team, data.data(), data.data(), kCount) == 0 &&
         data.read() == std::vector(kCount, n * (n + 1) / 2);
}

}  // namespace

int main() {
  int gpus = 0;
  check(cudaGetDeviceCount(&gpus), "cudaGetDeviceCount");
  const int descriptors_before = open_descriptors();
  const int64_t join = microseconds_of(nvshmem_init);
  const int me = nvshmem_my_pe();
  const int n = nvshmem_n_pes();
  const int descriptors_to_join = open_descriptors() - descriptors_before;

  // The context is the program's own cost.
  check(cudaSetDevice(me % gpus), "cudaSetDevice");
  check(cudaFree(nullptr), "cudaFree");
  const int descriptors_with_context = open_descriptors();
  const long kilobytes_before = private_kilobytes();
  const int64_t finish = microseconds_of([] { nvshmem_malloc(0); });
  const int64_t grow = microseconds_of([] { nvshmem_malloc(1); });
  nvshmem_team_t team = NVSHMEM_TEAM_INVALID;
  const int64_t split = microseconds_of(
      [&] { nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, n - 1, -1, n, nullptr, 0, &team); });
  const int my_descriptors = descriptors_to_join + open_descriptors() - descriptors_with_context;
  const int64_t kilobytes = most(private_kilobytes() - kilobytes_before);
  const int64_t descriptors = most(my_descriptors);

  // The PE that arrives last waits for no other, so the least time is the cost of the step itself.
  const auto milliseconds = [](int64_t microseconds) {
    return static_cast<double>(-most(-microseconds)) / 1000;
  };
  const double times[] = {milliseconds(join), milliseconds(finish), milliseconds(grow), milliseconds(split)};
  const bool right = sums_right(NVSHMEM_TEAM_WORLD, me, n) && sums_right(team, me, n);
  const bool linear = descriptors <= 64 + 8 * n && kilobytes <= 65536 + 256 * n;
  if (me == 0) {
    printf(
        "%d PEs: bootstrap %.1f ms, rest of init %.1f ms, first malloc %.1f ms, split %.1f ms; "
        "at most %ld descriptors and %ld KiB of host memory per PE\n",
        n, times[0], times[1], times[2], times[3], descriptors, kilobytes);
  }
  if (!right) fprintf(stderr, "PE %d got a wrong sum.\n", me);
  nvshmem_finalize();
  return right && linear ? EXIT_SUCCESS : EXIT_FAILURE;
}
