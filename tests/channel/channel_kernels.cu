#include <heddle/nvshmem.h>

#include <heddle/device.cuh>

#include "tests/channel/channel_kernels.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/launch.hpp"
#include "tests/support/skew.cuh"

namespace heddle::test {
namespace {

constexpr uint64_t kShortWait = 200'000;
constexpr uint64_t kLongWait = 60'000'000'000;

__device__ Team team_of(const Holder& h) { return {h.team, h.channel}; }
__device__ int next_of(Team team) { return (team.rank() + 1) % team.size(); }

/// Holds back one thread of the late member, in some steps.
__device__ void skew(const Holder& h, uint32_t step) {
  if (team_of(h).rank() == h.late_rank && step % 8 == 0 && threadIdx.x == (step + 1) % h.threads) delay(300);
}

__device__ void put_word(const Holder& h, uint32_t step, uint64_t* inbox) {
  const Team team = team_of(h);
  nvshmem_uint64_p(inbox + step * h.threads + threadIdx.x,
                   noise(team.rank(), threadIdx.x, h.first_step + step), team.pe(next_of(team)));
}

__device__ void copy_word(const Holder& h, uint32_t step, const uint64_t* inbox, uint64_t* seen) {
  const uint32_t at = step * h.threads + (threadIdx.x + 1) % h.threads;
  seen[at] = inbox[at];
}

__global__ void capacity_kernel(Team team, uint32_t* lines) {
  Channel channel(Thread{}, team);
  const detail::Members& members = channel.rounds().members();
  *lines = members.has(abi::kMapped) ? channel.round().capacity<uint64_t>()
                                     : detail::network::Slots::lines(members) / 2;
}

template <class Group>
__global__ void meeting_kernel(Holder h, uint32_t lone_ranks, uint64_t* inbox, uint64_t* seen) {
  const auto take_steps = [&](auto meet) {
    for (uint32_t step = 0; step < h.steps; ++step) {
      skew(h, step);
      put_word(h, step, inbox);
      meet();
      copy_word(h, step, inbox, seen);
    }
  };
  if ((lone_ranks >> team_of(h).rank() & 1) != 0) return take_steps([&] { barrier(Group{}, team_of(h)); });
  Channel channel(Group{}, team_of(h));
  take_steps([&] {
    channel.arrive();
    channel.wait();
  });
}

template <class Group>
__global__ void patience_kernel(Holder h, uint64_t* gave_up, uint64_t* inbox, uint64_t* seen,
                                uint32_t* successes) {
  Channel channel(Group{}, team_of(h));
  const bool late = channel.rank() == h.late_rank;
  if (late) nvshmem_uint64_wait_until(gave_up, NVSHMEM_CMP_EQ, channel.size() - 1);
  put_word(h, 0, inbox);
  channel.arrive();
  successes[threadIdx.x] = 0;
  if (!late) {
    for (int wait = 0; wait < 2; ++wait)
      successes[threadIdx.x] += channel.wait_for(wait * kShortWait) ? 1 : 0;
    if (threadIdx.x == 0) nvshmem_uint64_atomic_add(gave_up, 1, team_of(h).pe(h.late_rank));
  }
  // Short waits race with the flags, so the threads have to agree on each result.
  while (!channel.wait_for(late ? kLongWait : kShortWait)) {
  }
  copy_word(h, 0, inbox, seen);
  channel.barrier();
}

template <class Group>
__global__ void ring_kernel(Holder h, uint32_t count, FortyBytes* seen) {
  Channel channel(Group{}, team_of(h));
  const int previous = (channel.rank() + channel.size() - 1) % channel.size();
  for (uint32_t step = 0; step < h.steps; ++step) {
    const auto round = channel.round();
    skew(h, step);
    for (const uint32_t i : share_of(Group{}, count)) {
      round.send(next_of(team_of(h)), i,
                 step == 0 ? FortyBytes::of(channel.rank(), i, h.first_step) : seen[(step - 1) * count + i]);
    }
    for (const uint32_t turn : share_of(Group{}, count)) {
      const uint32_t i = count - 1 - turn;
      seen[step * count + i] = round.template receive<FortyBytes>(previous, i);
    }
  }
}

template <class Group>
__global__ void to_all_kernel(Holder h, uint32_t count, TwoWords* heard, TwoWords* totals) {
  Channel channel(Group{}, team_of(h));
  for (uint32_t step = 0; step < h.steps; ++step) {
    const auto round = channel.round();
    for (const uint32_t i : share_of(Group{}, count))
      round.send_all(i, TwoWords::of(channel.rank(), i, h.first_step + step));
    skew(h, step);  // a late reader, whose lines the others must not overwrite
    for (const uint32_t turn : share_of(Group{}, count)) {
      const uint32_t i = count - 1 - turn;
      for (int member = 0; member < channel.size(); ++member)
        heard[(step * channel.size() + member) * count + i] = round.template receive<TwoWords>(member, i);
      totals[step * count + i] = round.template reduce<TwoWords>(i, InOrder{});
    }
  }
}

template <class Group, class T>
__global__ void values_kernel(Holder h, T* seen) {
  Channel channel(Group{}, team_of(h));
  for (uint32_t step = 0; step < h.steps; ++step) {
    T* const row = seen + step * (2 + channel.size()) * h.threads + threadIdx.x;
    const auto mine = [&](uint32_t call) {
      return T::of(channel.rank(), threadIdx.x, h.first_step + 3 * step + call);
    };
    skew(h, step);
    row[0] = channel.all_reduce(mine(0), InOrder{});
    row[h.threads] = channel.broadcast(mine(1), static_cast<int>(step % channel.size()));
    channel.all_gather(mine(2), [&](int member, const T& value) { row[(2 + member) * h.threads] = value; });
  }
}

template <class Kernel, class... Arguments>
void run_at_scope(Kernel thread, Kernel warp, Kernel block, const Holder& h, Arguments... arguments) {
  const Kernel wider = h.scope == abi::Scope::warp ? warp : block;
  run({.threads = h.threads}, h.scope == abi::Scope::thread ? thread : wider, h, arguments...);
}

}  // namespace

uint32_t lines_of_mailbox(int team, int channel) {
  const Buffer<uint32_t> lines(Memory::local, 1);
  run({}, capacity_kernel, Team(team, channel), lines.data());
  return lines.read()[0];
}

void put_and_meet(const Holder& holder, uint32_t lone_ranks, uint64_t* inbox, uint64_t* seen) {
  run_at_scope(&meeting_kernel<Thread>, &meeting_kernel<Warp>, &meeting_kernel<Block>, holder, lone_ranks,
               inbox, seen);
}

void give_up_and_wait_again(const Holder& holder, uint64_t* gave_up, uint64_t* inbox, uint64_t* seen,
                            uint32_t* successes) {
  run_at_scope(&patience_kernel<Thread>, &patience_kernel<Warp>, &patience_kernel<Block>, holder, gave_up,
               inbox, seen, successes);
}

void pass_round_the_ring(const Holder& holder, uint32_t count, FortyBytes* seen) {
  run_at_scope(&ring_kernel<Thread>, &ring_kernel<Warp>, &ring_kernel<Block>, holder, count, seen);
}

void send_to_all(const Holder& holder, uint32_t count, TwoWords* heard, TwoWords* totals) {
  run_at_scope(&to_all_kernel<Thread>, &to_all_kernel<Warp>, &to_all_kernel<Block>, holder, count, heard,
               totals);
}

void exchange_values(const Holder& holder, void* seen) {
  const Shape shape{.threads = holder.threads};
  switch (holder.scope) {
    case abi::Scope::thread:
      return run(shape, values_kernel<Thread, Constructed>, holder, static_cast<Constructed*>(seen));
    case abi::Scope::warp:
      return run(shape, values_kernel<Warp, ThreeBytes>, holder, static_cast<ThreeBytes*>(seen));
    default:
      return run(shape, values_kernel<Block, FortyBytes>, holder, static_cast<FortyBytes*>(seen));
  }
}

}  // namespace heddle::test
