#include "tests/runtime/fixture.hpp"

#include <algorithm>

namespace heddle::test {

void OwnJob::stop(const Variables& variables) {
  if (nvshmemx_init_status() != NVSHMEM_STATUS_NOT_INITIALIZED) nvshmem_finalize();
  for (const auto& [name, value] : set_) unsetenv(name.c_str());
  set_ = variables;
  for (const auto& [name, value] : set_) setenv(name.c_str(), value.c_str(), 1);
}

void OwnJob::restart(const Variables& variables) {
  stop(variables);
  nvshmem_init();
}

void OwnJob::TearDown() {
  if (!IsSkipped() && !HasFailure()) restart();
}

std::vector<int64_t> from_all(int64_t value) {
  const Buffer<int64_t> mine(Memory::symmetric, 1);
  const Buffer<int64_t> all(Memory::symmetric, nvshmem_n_pes());
  mine.write({value});
  EXPECT_EQ(nvshmem_int64_fcollect(NVSHMEM_TEAM_WORLD, all.data(), mine.data(), 1), 0);
  return all.read();
}

std::string stderr_of(const std::function<void()>& action) {
  testing::internal::CaptureStderr();
  action();
  return testing::internal::GetCapturedStderr();
}

int64_t times_said(const std::string& output, const std::string& text) {
  int64_t times = 0;
  for (size_t at = output.find(text); at != std::string::npos; at = output.find(text, at + 1)) ++times;
  const auto all = from_all(times);
  return std::accumulate(all.begin(), all.end(), int64_t{0});
}

void expect_symmetric(void* block, size_t bytes) {
  ASSERT_NE(block, nullptr);
  const int me = nvshmem_my_pe();
  const int n = nvshmem_n_pes();
  static int round = 0;
  for (char* end : {static_cast<char*>(block), static_cast<char*>(block) + bytes - sizeof(int)}) {
    round += n;
    nvshmem_barrier_all();
    nvshmem_int_p(reinterpret_cast<int*>(end), round + me, (me + 1) % n);
    nvshmem_barrier_all();
    int arrived = 0;
    download(&arrived, end, sizeof arrived);
    EXPECT_EQ(arrived, round + (me + n - 1) % n);
  }
}

void expect_team(nvshmem_team_t team, const std::vector<int>& members) {
  const Buffer<int> mine(Memory::symmetric, 1);
  const Buffer<int> all(Memory::symmetric, nvshmem_n_pes());
  const int size = static_cast<int>(members.size());
  const auto rank = std::ranges::find(members, nvshmem_my_pe()) - members.begin();
  if (rank == size) {
    EXPECT_EQ(team, NVSHMEM_TEAM_INVALID);
    return;
  }
  ASSERT_EQ(nvshmem_team_n_pes(team), size);
  EXPECT_EQ(nvshmem_team_my_pe(team), rank);
  for (int i = 0; i < size; ++i) {
    EXPECT_EQ(nvshmem_team_translate_pe(team, i, NVSHMEM_TEAM_WORLD), members[i]);
    EXPECT_EQ(nvshmem_team_translate_pe(NVSHMEM_TEAM_WORLD, members[i], team), i);
  }
  mine.write({nvshmem_my_pe()});
  ASSERT_EQ(nvshmem_int_fcollect(team, all.data(), mine.data(), 1), 0);
  std::vector<int> heard = all.read();
  heard.resize(size);
  EXPECT_EQ(heard, members);
}

void expect_large_sum(void* block) {
  const int n = nvshmem_n_pes();
  auto* data = static_cast<float*>(block);
  std::vector<float> values(kLargeSumBytes / sizeof(float), static_cast<float>(nvshmem_my_pe() + 1));
  upload(data, values.data(), kLargeSumBytes);
  ASSERT_EQ(nvshmem_float_sum_reduce(NVSHMEM_TEAM_WORLD, data, data, values.size()), 0);
  download(values.data(), data, kLargeSumBytes);
  EXPECT_EQ(std::ranges::count(values, static_cast<float>(n * (n + 1)) / 2), std::ssize(values));
}

std::vector<int> pes(int start, int stride, int size) {
  std::vector<int> members(size);
  for (int i = 0; i < size; ++i) members[i] = start + i * stride;
  return members;
}

nvshmem_team_t split(nvshmem_team_t parent, int start, int stride, int size) {
  nvshmem_team_t team = 0;
  EXPECT_EQ(nvshmem_team_split_strided(parent, start, stride, size, nullptr, 0, &team), 0);
  return team;
}

nvshmem_team_t join(uint64_t id, const std::vector<int>& members) {
  const auto index = std::ranges::find(members, nvshmem_my_pe()) - members.begin();
  nvshmem_team_t team = NVSHMEM_TEAM_INVALID;
  if (index == std::ssize(members)) return team;
  nvshmem_team_config_t config = NVSHMEM_TEAM_CONFIG_INITIALIZER;
  config.uniqueid = id;
  EXPECT_EQ(nvshmemx_team_init(&team, &config, NVSHMEM_TEAM_CONFIG_MASK_UNIQUEID,
                               static_cast<int>(members.size()), static_cast<int>(index)),
            0);
  return team;
}

}  // namespace heddle::test
