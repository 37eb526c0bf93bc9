// soak CALLS: makes at least that many random collectives and checks each on the device.
#include "tests/protocols/soak.hpp"

#include <nvshmem_host.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <deque>

#include "tests/support/buffers.hpp"
#include "tests/support/data.hpp"
#include "tests/support/job.hpp"
#include "tests/support/pe.hpp"
#include "tests/support/teams.hpp"

namespace heddle::test {
namespace {

void end_job_if_wrong(const Mistake& m) {
  if (m.total == 0) return;
  std::fprintf(stderr,
               "soak: PE %d found %u wrong elements with seed %" PRIu64
               ". The first is element %zu of call %" PRIx64
               ", of abi::Kind %d and abi::Scope %d, with count %zu.\n",
               nvshmem_my_pe(), m.total, seed(), m.index, m.call, static_cast<int>(m.kind),
               static_cast<int>(m.scope), m.count);
  nvshmem_global_exit(EXIT_FAILURE);
}

uint64_t soak_for(uint64_t wanted) {
  const int pes = nvshmem_n_pes();
  const bool slow = emulated() || !variable("HEDDLE_DOMAINS").empty();
  const unsigned blocks = slow ? 2 : 32;
  const TestTeam world = TestTeam::world();
  const TestTeam teams[kSoakTeams] = {world, world.split(0, 2, (pes + 1) / 2),
                                      world.split(pes / 3, 1, pes - pes / 3)};

  std::deque<Buffer<uint32_t>> buffers;
  const auto words = [&buffers](size_t count) {
    return buffers.emplace_back(Memory::symmetric, count).data();
  };
  // The first lane comes last, with the room that the grid needs after it.
  const size_t stride = kMostPerBlock * pes;
  const size_t mark_words = size_t{kSoakTeams} * 2 * kMostSoakPes;
  const Buffer<uint32_t> local(Memory::local, blocks * stride + kMostPerGrid);
  const Lane base{words(blocks * stride + kMostPerGrid * pes), words(blocks * stride + kMostPerGrid * pes),
                  words(size_t{blocks} * kMostSoakPes), words(blocks * mark_words), local.data()};
  std::vector<Lane> lanes;
  for (size_t i = blocks; i-- > 0;) {
    lanes.push_back({base.src + i * stride, base.dst + i * stride, base.counts + i * kMostSoakPes,
                     base.marks + i * mark_words, base.local_src + i * stride});
  }
  const Buffer<Lane> device_lanes(Memory::local, blocks);
  device_lanes.write(lanes);
  const Buffer<Mistake> mistake(Memory::local, 1);
  mistake.write({Mistake{}});

  Soak soak{};
  for (int i = 0; i < kSoakTeams; ++i) soak.teams[i] = {teams[i].handle(), teams[i].size()};
  soak.lanes = device_lanes.data();
  soak.most_delay_us = emulated() ? 200 : 4;
  soak.puts = puts_reach_every_pe();
  soak.mistake = mistake.data();

  Random random(seed());
  uint64_t made = 0;
  const auto turn = [&](auto kernel, unsigned grid, uint64_t calls, bool whole_warps = false) {
    soak.seed = random.next();
    soak.calls = static_cast<uint32_t>(calls);
    const uint64_t threads = 33 + random.below(slow ? 8 : 160);
    kernel(soak, grid, whole_warps ? (threads + 31) / 32 * 32 : threads);
    end_job_if_wrong(mistake.read()[0]);
    nvshmem_barrier_all();  // the next kernel counts its barriers from zero again
  };
  for (bool whole_warps = true; made < wanted; whole_warps = !whole_warps) {
    const uint64_t calls = std::clamp<uint64_t>((wanted - made) / blocks, 20, slow ? 150 : 20000);
    turn(soak_blocks, blocks, calls);
    turn(soak_grid, 3, calls / (slow ? 8 : 20), whole_warps);  // as a GridChannel needs
    made += calls * blocks + soak.calls;
  }
  for (const Buffer<uint32_t>& buffer : buffers)
    end_job_if_wrong({.total = buffer.guards_intact() ? 0U : 1U});
  return made;
}

}  // namespace
}  // namespace heddle::test

int main(int argc, char** argv) {
  using namespace heddle::test;
  char* end = nullptr;
  const uint64_t wanted = argc == 2 && argv[1][0] != '-' ? std::strtoull(argv[1], &end, 10) : 0;
  if (wanted == 0 || *end != '\0') {
    std::fputs("Usage: soak CALLS, where CALLS is a positive whole number.\n", stderr);
    return 2;
  }
  if (!join_job()) return kSkipped;
  if (nvshmem_n_pes() > kMostSoakPes) {
    std::fprintf(stderr, "soak takes at most %d PEs.\n", kMostSoakPes);
    nvshmem_global_exit(2);
  }
  const uint64_t made = soak_for(wanted);
  if (nvshmem_my_pe() == 0)
    std::printf("%" PRIu64 " collectives on %d PEs were exact.\n", made, nvshmem_n_pes());
  nvshmem_finalize();
  return EXIT_SUCCESS;
}
