#include "tests/support/teams.hpp"

#include <nvshmem_host.h>

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "tests/support/buffers.hpp"

namespace heddle::test {
namespace {

void destroy(const int* handle) {
  if (*handle != NVSHMEM_TEAM_WORLD) nvshmem_team_destroy(*handle);
  delete handle;
}

void require(bool condition, const char* complaint) {
  if (!condition) throw std::runtime_error(complaint);
}

}  // namespace

TestTeam::TestTeam(int handle, std::vector<int> pes)
    : handle_(new int(handle), destroy), pes_(std::move(pes)) {
  const auto me = std::find(pes_.begin(), pes_.end(), nvshmem_my_pe());
  if (me != pes_.end()) rank_ = static_cast<int>(me - pes_.begin());
  require(nvshmem_team_my_pe(handle) == rank_, "the library gives this PE another rank in the new team");
}

TestTeam TestTeam::world() {
  std::vector<int> pes(nvshmem_n_pes());
  std::iota(pes.begin(), pes.end(), 0);
  return {NVSHMEM_TEAM_WORLD, pes};
}

TestTeam TestTeam::split(int start, int stride, int size) const {
  std::vector<int> pes(size);
  for (int i = 0; i < size; ++i) pes[i] = pes_.at(start + i * stride);
  nvshmem_team_t team = NVSHMEM_TEAM_INVALID;
  if (rank_ >= 0) {
    require(nvshmem_team_split_strided(handle(), start, stride, size, nullptr, 0, &team) == 0,
            "nvshmem_team_split_strided failed");
  }
  return {team, pes};
}

TestTeam TestTeam::of(const std::vector<int>& pes) {
  const Buffer<nvshmemx_team_uniqueid_t> id(Memory::symmetric, 1);
  nvshmem_team_config_t config = NVSHMEM_TEAM_CONFIG_INITIALIZER;
  nvshmemx_team_uniqueid_t mine{};
  require(nvshmemx_team_get_uniqueid(&mine) == 0, "nvshmemx_team_get_uniqueid failed");
  id.write({mine});
  nvshmem_broadcastmem(NVSHMEM_TEAM_WORLD, id.data(), id.data(), sizeof mine, 0);
  config.uniqueid = id.read()[0];

  nvshmem_team_t team = NVSHMEM_TEAM_INVALID;
  const auto me = std::find(pes.begin(), pes.end(), nvshmem_my_pe());
  if (me != pes.end()) {
    require(nvshmemx_team_init(&team, &config, NVSHMEM_TEAM_CONFIG_MASK_UNIQUEID,
                               static_cast<int>(pes.size()), static_cast<int>(me - pes.begin())) == 0,
            "nvshmemx_team_init failed");
  }
  return {team, pes};
}

}  // namespace heddle::test
