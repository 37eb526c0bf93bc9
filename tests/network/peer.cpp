// network_peer RANK ID_FILE ROUNDS: one of two PEs that join by a unique id in a file, reduce once, and
// bounce a message. The `namespaces` script runs them on either side of links that it can cut.
#include <nvshmem_host.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <string>

#include "tests/network/kernels.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/job.hpp"

namespace heddle::test {
namespace {

nvshmemx_uniqueid_t shared_id(int rank, const std::string& path) {
  nvshmemx_uniqueid_t id{};
  if (rank == 0) {
    nvshmemx_get_uniqueid(&id);
    FILE* file = std::fopen((path + ".new").c_str(), "w");
    std::fwrite(&id, sizeof id, 1, file);
    std::fclose(file);
    std::rename((path + ".new").c_str(), path.c_str());
    return id;
  }
  FILE* file = nullptr;
  while ((file = std::fopen(path.c_str(), "r")) == nullptr) sleep_for_microseconds(10'000);
  if (std::fread(&id, sizeof id, 1, file) != 1) id = {};
  std::fclose(file);
  return id;
}

bool exchange(int rank, uint64_t rounds) {
  constexpr size_t kWords = 1000;
  const Buffer<uint64_t> words(Memory::symmetric, 2 + 2 * kWords);
  uint64_t* const base = words.data();
  words.write(std::vector<uint64_t>(words.size(), rank + 1));
  nvshmem_uint64_sum_reduce(NVSHMEM_TEAM_WORLD, base, base, words.size());
  const bool summed = words.read() == std::vector<uint64_t>(words.size(), 3);
  words.write(std::vector<uint64_t>(words.size()));
  nvshmem_barrier_all();
  std::puts("connected");
  std::fflush(stdout);
  play({base, base + 2, base + 2 + kWords, base + 1, kWords, 1, rounds + 1, 1 - rank, rank == 0});
  const std::vector<uint64_t> result = words.read();
  return summed && result[0] == rounds && result[1] == 0 && nvshmem_ptr(base, 1 - rank) == nullptr;
}

}  // namespace
}  // namespace heddle::test

int main(int argc, char** argv) try {
  if (argc != 4) return 2;
  const int rank = std::atoi(argv[1]);
  const nvshmemx_uniqueid_t id = heddle::test::shared_id(rank, argv[2]);
  nvshmemx_init_attr_t attributes{};
  nvshmemx_set_attr_uniqueid_args(rank, 2, &id, &attributes);
  heddle::test::check(cudaSetDevice(0), "cudaSetDevice");
  if (nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes) != 0) return 1;
  const bool right = heddle::test::exchange(rank, std::strtoull(argv[3], nullptr, 10));
  nvshmem_finalize();
  std::puts(right ? "right" : "wrong");
  return right ? 0 : 3;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 4;
}
