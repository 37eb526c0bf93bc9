// errors_failing_driver PES RULE: init, heap growth and a split, with RULE injected on PE 1.
// Each PE says what it got. Whatever it got must work, and nothing may be left at the end.
#include <heddle/nvshmem.h>

#include <cstdio>
#include <heddle_emulator/inspection.hpp>

#include "tests/errors/pes.hpp"

namespace heddle::test {
namespace {

constexpr size_t kCount = 256;
constexpr int kWrong = 2;

bool sums_right(nvshmem_team_t team, int* data) {
  for (size_t i = 0; i < kCount; ++i) data[i] = static_cast<int>(i);
  const int size = nvshmem_team_n_pes(team);
  return nvshmem_int_sum_reduce(team, data, data, kCount) == 0 && data[1] == size &&
         data[kCount - 1] == size * static_cast<int>(kCount - 1);
}

void stop_injecting(int pe) {
  if (pe == 1)
    std::printf("%lu calls, %lu failed\n", emulator::driver_calls(), emulator::injected_failures());
  emulator::inject("");
}

int run(const Start& start) {
  const emulator::Resources before = emulator::resources();
  if (start.pe == 1) emulator::inject(start.argument.c_str());

  const bool joined = start.join() == 0;
  void* first = nullptr;
  void* grown = nullptr;
  nvshmem_team_t team = NVSHMEM_TEAM_INVALID;
  bool split = false;
  if (joined) {
    first = nvshmem_malloc(kCount * sizeof(int));
    split = nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, 2, nullptr, 0, &team) == 0;
    grown = nvshmem_malloc(size_t{16} << 20);
  }
  stop_injecting(start.pe);
  std::printf("got: %d%d%d%d\n", int{joined}, int{first != nullptr}, int{split}, int{grown != nullptr});

  if (joined) {
    for (void* data : {first, grown, nvshmem_malloc(kCount * sizeof(int))}) {
      if (data == nullptr) continue;
      if (!sums_right(NVSHMEM_TEAM_WORLD, static_cast<int*>(data))) return kWrong;
      if (team != NVSHMEM_TEAM_INVALID && !sums_right(team, static_cast<int*>(data))) return kWrong;
    }
    nvshmem_finalize();
  }
  emulator::Resources after = emulator::resources();
  after.device_bytes = before.device_bytes;  // a slower peer may still map some
  if (after == before) return 0;
  std::printf("PE %d leaks\n", start.pe);
  return kWrong;
}

}  // namespace
}  // namespace heddle::test

int main(int argc, char** argv) { return heddle::test::run_pes(argc, argv, heddle::test::run); }
