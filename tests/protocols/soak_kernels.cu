// Like the driver's kernels, these leave all synchronisation within a group to the collectives. Every element
// of a buffer always falls to the same thread, so a thread may write it as soon as a call has returned.
#include <heddle/device.cuh>

#include "tests/protocols/soak.hpp"
#include "tests/support/data.hpp"
#include "tests/support/launch.hpp"
#include "tests/support/skew.cuh"

namespace heddle::test {
namespace {

using abi::Kind;

constexpr int kTileRows = 5;

/// One call, drawn alike by every thread on every PE.
struct Draw {
  __device__ Draw(const Soak& soak, uint64_t call, size_t most) : id(call) {
    // Every other call is one of a few, so that equal flags come again soon.
    Random random(call % 2 == 0 ? call : soak.seed + call / 2 % 6);
    constexpr Kind kKinds[] = {Kind::sync,      Kind::barrier,   Kind::alltoall, Kind::alltoallv,
                               Kind::broadcast, Kind::fcollect,  Kind::reduce,   Kind::reducescatter,
                               Kind::reduce,    Kind::broadcast, Kind::alltoalls};
    const auto below = [&random](size_t bound) {
      return static_cast<uint32_t>(random.next()) % static_cast<uint32_t>(bound);
    };
    kind = kKinds[below(sizeof kKinds)];
    team_index = static_cast<int>(below(2) == 0 ? 0 : below(kSoakTeams));
    members = soak.teams[team_index].size;
    count = below((most >> below(most > kMostPerBlock ? 3 : 9)) + 2);
    if (most > kMostPerBlock && below(8) != 0) count %= 100;
    root = static_cast<int>(below(members));
    src_offset = below(4);
    dst_offset = below(2) == 0 ? src_offset : below(4);
    in_place = kind == Kind::reduce && below(3) == 0;
    local = kind == Kind::broadcast && below(2) == 0;
    const uint32_t form =
        kind == Kind::reduce || kind == Kind::broadcast || kind == Kind::fcollect ? below(6) : 5;
    in_registers = soak.puts && form == 0;
    as_tiles = form == 1;
    if (as_tiles) count -= count % kTileRows;
    random = Random(~call);
    late_rank = static_cast<int>(below(4 * members));
    late_thread = below(1U << 30);
    delay_us = below(soak.most_delay_us + 1);
  }

  __device__ uint32_t input(int rank, size_t index) const {
    return (static_cast<uint32_t>(index) + static_cast<uint32_t>(id)) * (0x9e3779b1U + 2 * rank) ^
           static_cast<uint32_t>(id >> 32);
  }
  __device__ bool is_alltoall() const {
    return kind == Kind::alltoall || kind == Kind::alltoalls || kind == Kind::alltoallv;
  }
  __device__ bool scatters() const { return is_alltoall() || kind == Kind::reducescatter; }
  __device__ bool gathers() const { return is_alltoall() || kind == Kind::fcollect; }
  __device__ uint32_t sent(int from, int to) const { return input(from, to) / 7 % (count + 1); }

  uint64_t id;
  Kind kind;
  int team_index, members, root, late_rank;
  uint32_t count, src_offset, dst_offset, late_thread, delay_us;
  bool in_place, local, in_registers, as_tiles;
};

__device__ uint32_t expected_after_alltoallv(const Draw& d, int rank, size_t index, uint32_t untouched) {
  for (int from = 0; from < d.members; ++from) {
    if (index < d.sent(from, rank)) {
      for (int before = 0; before < rank; ++before) index += d.sent(from, before);
      return d.input(from, index);
    }
    index -= d.sent(from, rank);
  }
  return untouched;
}

__device__ __noinline__ uint32_t expected(const Draw& d, int rank, uint32_t index, uint32_t untouched) {
  if (d.kind == Kind::broadcast) return d.input(d.root, index);
  if (d.kind == Kind::alltoallv) return expected_after_alltoallv(d, rank, index, untouched);
  const size_t own = d.scatters() ? rank * d.count : 0;
  if (d.gathers()) return d.input(static_cast<int>(index / d.count), own + index % d.count);
  uint32_t sum = 0;
  for (int member = 0; member < d.members; ++member) sum += d.input(member, own + index);
  return sum;
}

__device__ __noinline__ void report(const Soak& soak, const Draw& d, abi::Scope scope, size_t index) {
  Mistake& first = *soak.mistake;
  if (atomicAdd(&first.total, 1U) != 0) return;
  first.kind = d.kind;
  first.scope = scope;
  first.call = d.id;
  first.count = d.count;
  first.index = index;
}

/// Visits the indices below `count` whose element at `offset` belongs to this thread. The last threads have
/// the first elements, since the first threads do the signalling.
template <class Group, class Visit>
__device__ void for_own(Group group, uint32_t offset, uint32_t count, Visit visit) {
  for (uint32_t at = group.size() - 1 - group.rank(); at < offset + count; at += group.size()) {
    if (at >= offset) visit(at - offset);
  }
}

/// `rounds` counts this team's syncs and barriers.
template <class Group>
__device__ void check_barrier(Group group, Team team, const Soak& soak, const Lane& lane, const Draw& d,
                              uint32_t& rounds) {
  uint32_t* marks = lane.marks + (2 * d.team_index + rounds++ % 2) * kMostSoakPes;
  const uint32_t putters = soak.puts ? d.members : 0;
  for_own(group, 0, putters, [&](uint32_t member) {
    const uint32_t mark = d.input(team.rank(), 0);
    put(Thread{}, marks + team.rank(), &mark, 1, team.pe(static_cast<int>(member)));
    if (d.kind == Kind::sync) quiet();
  });
  if (d.kind == Kind::sync) {
    sync(group, team);
  } else {
    barrier(group, team);
  }
  for_own(group, 0, putters, [&](uint32_t member) {
    if (marks[member] != d.input(static_cast<int>(member), 0)) report(soak, d, Group::scope, member);
  });
}

template <class Group>
__device__ __noinline__ void call_on_tiles(Group group, Team team, const Draw& d, uint32_t* to,
                                           const uint32_t* from) {
  const auto columns = static_cast<int>(d.count / kTileRows);
  const Tile dst(to, kTileRows * (d.gathers() ? d.members : 1), columns, columns);
  const Tile src(from, kTileRows, columns, columns);
  if (d.kind == Kind::reduce) reduce_tile(group, team, dst, src);
  if (d.kind == Kind::broadcast) broadcast_tile(group, team, dst, src, d.root);
  if (d.kind == Kind::fcollect) fcollect_tile(group, team, dst, src);
}

template <class Group>
__device__ void check_data_call(Group group, Team team, const Soak& soak, const Lane& lane, const Draw& d) {
  const int rank = team.rank();
  const uint32_t src_count = d.count * (d.scatters() ? d.members : 1);
  const uint32_t dst_count = d.count * (d.gathers() ? d.members : 1);
  const uint32_t src_offset = d.in_place ? d.dst_offset : d.src_offset;
  uint32_t* dst = lane.dst + d.dst_offset;
  uint32_t* src = d.in_place ? dst : (d.local ? lane.local_src : lane.src) + src_offset;
  const uint32_t untouched = ~d.input(rank, 1);

  for_own(group, d.dst_offset, dst_count + 1, [&](uint32_t i) { dst[i] = untouched; });
  for_own(group, src_offset, src_count, [&](uint32_t i) { src[i] = d.input(rank, i); });
  if (d.kind == Kind::alltoallv) {
    for_own(group, 0, d.members, [&](uint32_t to) { lane.counts[to] = d.sent(rank, static_cast<int>(to)); });
  }
  switch (d.as_tiles ? Kind::none : d.kind) {
    case Kind::none:
      call_on_tiles(group, team, d, dst, src);
      break;
    case Kind::alltoall:
      alltoall(group, team, dst, src, d.count);
      break;
    case Kind::alltoalls:
      alltoalls(group, team, dst, src, 1, 1, d.count);
      break;
    case Kind::alltoallv:
      alltoallv(group, team, dst, dst_count, src, Splits<uint32_t>{lane.counts});
      break;
    case Kind::broadcast:
      broadcast(group, team, dst, src, d.count, d.root);
      break;
    case Kind::fcollect:
      fcollect(group, team, dst, src, d.count);
      break;
    case Kind::reduce:
      reduce(group, team, dst, src, d.count);
      break;
    default:
      reducescatter(group, team, dst, src, d.count);
      break;
  }
  if (!d.in_place) for_own(group, src_offset, src_count, [&](uint32_t i) { src[i] = 0; });
  for_own(group, d.dst_offset, dst_count + 1, [&](uint32_t i) {
    if (dst[i] != (i < dst_count ? expected(d, rank, i, untouched) : untouched))
      report(soak, d, Group::scope, i);
  });
}

/// Twice, since opening and closing the channel sync the group.
template <class Group>
__device__ __noinline__ void check_values(Group group, Team team, const Soak& soak, const Draw& d) {
  Channel channel(group, team, Routes < route::mapped | route::network > {});
  for (const uint32_t index : {group.rank(), group.rank() + group.size()}) {
    const uint32_t mine = d.input(team.rank(), index);
    bool right = true;
    if (d.kind == Kind::fcollect) {
      channel.all_gather(mine, [&](int member, uint32_t value) { right &= value == d.input(member, index); });
    } else {
      const uint32_t result =
          d.kind == Kind::reduce ? channel.all_reduce(mine) : channel.broadcast(mine, d.root);
      right = result == expected(d, team.rank(), index, 0);
    }
    if (!right) report(soak, d, Group::scope, index);
  }
}

__device__ __noinline__ void check_values(Grid grid, Team team, const Soak& soak, const Draw& d) {
  if (Block::size() % kWarpSize != 0) return;
  GridChannel channel(grid, team);
  for (const uint32_t first : {0U, grid.blocks()}) {
    uint32_t sum = channel.all_reduce_blocks(d.input(team.rank(), first + grid.block()));
    for (uint32_t i = 0; i < grid.blocks() * d.members; ++i)
      sum -= d.input(static_cast<int>(i / grid.blocks()), first + i % grid.blocks());
    if (sum != 0) report(soak, d, Grid::scope, first);
  }
}

/// Makes calls [first, end) of the program that `program` seeds.
template <class Group>
__device__ __noinline__ void run_calls(Group group, const Soak& soak, int channel, uint64_t program,
                                       uint32_t first, uint32_t end, size_t most,
                                       uint32_t (&rounds)[kSoakTeams]) {
  const Lane lane = soak.lanes[channel];
  for (uint32_t call = first; call < end; ++call) {
    const Draw d(soak, mix(program + call), most);
    if (soak.teams[d.team_index].handle < 0) continue;
    const Team team(soak.teams[d.team_index].handle, channel);
    if (team.rank() == d.late_rank && group.rank() == d.late_thread % group.size()) delay(d.delay_us);
    if (d.kind == Kind::sync || d.kind == Kind::barrier) {
      check_barrier(group, team, soak, lane, d, rounds[d.team_index]);
    } else if (d.in_registers) {
      check_values(group, team, soak, d);
    } else {
      check_data_call(group, team, soak, lane, d);
    }
  }
}

__global__ void __launch_bounds__(256) run_blocks(Soak soak) {
  __shared__ uint32_t handed_on[kSoakTeams];
  const int channel = static_cast<int>(blockIdx.x);
  const uint64_t program = mix(soak.seed + channel);
  uint32_t rounds[kSoakTeams] = {};
  Random random(program);
  for (uint32_t first = 0, end = 0; first < soak.calls; first = end) {
    end = min(soak.calls, first + 1 + static_cast<uint32_t>(random.below(24)));
    const uint64_t scope = random.below(4);
    if (scope == 0) {
      if (threadIdx.x == 0) run_calls(Thread{}, soak, channel, program, first, end, 90, rounds);
    } else if (scope == 1) {
      if (threadIdx.x < kWarpSize)
        run_calls(Warp{}, soak, channel, program, first, end, kMostPerBlock - 8, rounds);
    } else {
      run_calls(Block{}, soak, channel, program, first, end, kMostPerBlock - 8, rounds);
    }
    // Another group takes over the channel and the buffers.
    if (threadIdx.x == 0) memcpy(handed_on, rounds, sizeof rounds);
    __syncthreads();
    memcpy(rounds, handed_on, sizeof rounds);
    __syncthreads();
  }
}

__global__ void __launch_bounds__(256) run_grid(Soak soak) {
  uint32_t rounds[kSoakTeams] = {};
  run_calls(Grid{}, soak, 0, mix(~soak.seed), 0, soak.calls, kMostPerGrid - 8, rounds);
}

}  // namespace

void soak_blocks(const Soak& soak, unsigned blocks, unsigned threads) {
  run({blocks, threads}, run_blocks, soak);
}
void soak_grid(const Soak& soak, unsigned blocks, unsigned threads) {
  run({blocks, threads}, run_grid, soak);
}

}  // namespace heddle::test
