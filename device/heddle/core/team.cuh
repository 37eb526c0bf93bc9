// Teams, as kernels see them.
#pragma once

#include <heddle/core/addresses.cuh>

namespace heddle {

/// A team handle and one of its channels. Calls on different channels of a team may run at the same time.
class Team {
 public:
  /// Implicit, so that an nvshmem_team_t serves wherever a Team is asked for.
  __host__ __device__ constexpr Team(int handle, int channel = 0)  // NOLINT(google-explicit-constructor)
      : handle_(handle), channel_(channel) {}
  __host__ __device__ static constexpr Team world() { return {0}; }

  __host__ __device__ constexpr Team on_channel(int channel) const { return {handle_, channel}; }
  __host__ __device__ constexpr int handle() const { return handle_; }
  __host__ __device__ constexpr int channel() const { return channel_; }

  /// Whether this PE is a member of a team that exists. The queries below need that. Each costs a load at
  /// most.
  HEDDLE_DEVICE bool valid() const { return has_entry() && size() != 0; }
  HEDDLE_DEVICE int size() const { return shape().size; }
  HEDDLE_DEVICE int rank() const { return shape().rank; }
  /// The world PE of a member.
  HEDDLE_DEVICE int pe(int rank) const { return pe(shape(), rank); }

  // What the library builds on.
  HEDDLE_DEVICE bool has_entry() const {
    return static_cast<uint32_t>(handle_) < detail::state().team_handles;
  }
  HEDDLE_DEVICE abi::TeamState& entry() const { return detail::state().teams[handle_]; }
  HEDDLE_DEVICE abi::TeamShape shape() const {
    const abi::TeamShape& world = detail::state().world;
    if (handle_ == 0) return {world.size, world.rank, 0, 1, world.routes, world.narrow_rows, world.wide_rows};
    return instr::load<abi::TeamShape>(&entry());
  }
  HEDDLE_DEVICE int pe(const abi::TeamShape& shape, int rank) const {
    return shape.pe_stride != 0 ? shape.first_pe + rank * shape.pe_stride : area().members[rank];
  }
  HEDDLE_DEVICE abi::AreaHead& area() const {
    const abi::State& job = detail::state();
    return *reinterpret_cast<abi::AreaHead*>(
        job.local + abi::area_offset(static_cast<uint32_t>(handle_), job.world_area_bytes, job.area_bytes));
  }
  HEDDLE_DEVICE abi::ChannelState& channel_state() const { return area().channels[channel_]; }
  HEDDLE_DEVICE abi::Call& last_call() const {
    return channel_ == 0 ? entry().last_call : channel_state().call;
  }
  HEDDLE_DEVICE uint32_t& epoch() const { return detail::state().live->epochs[handle_][channel_]; }

 private:
  int handle_;
  int channel_;
};

namespace detail {

/// A team that exists, with its shape at hand.
struct Members {
  Team team;
  abi::TeamShape shape;

  HEDDLE_DEVICE int size() const { return shape.size; }
  HEDDLE_DEVICE int rank() const { return shape.rank; }
  HEDDLE_DEVICE int pe(int member) const { return team.pe(shape, member); }
  /// The member `steps` to the right of this one, for 0 to size() steps.
  HEDDLE_DEVICE int after(int steps) const { return rank() + steps - (rank() + steps < size() ? 0 : size()); }
  HEDDLE_DEVICE bool has(abi::TeamRoutes route) const { return (shape.routes & route) != 0; }
  /// A mapped member's copy of a symmetric address.
  template <class T>
  HEDDLE_DEVICE T* on(int member, T* symmetric) const {
    return on_pe(symmetric, pe(member));
  }
};

/// Fails in the name of `call` unless the team and its channel exist.
HEDDLE_DEVICE Members members_of(Team team, const abi::Call& call) {
  const bool has_channel = static_cast<uint32_t>(team.channel()) < abi::kChannels;
  const Members members{team,
                        !kChecks || team.handle() == 0 || team.has_entry() ? team.shape() : abi::TeamShape{}};
  if (kChecks && HEDDLE_UNLIKELY(!all_of(members.size() != 0, has_channel))) {
    fail(members.size() == 0 ? abi::Fault::invalid_team : abi::Fault::invalid_channel, call, team.handle(),
         static_cast<uint64_t>(team.channel()));
  }
  return members;
}

}  // namespace detail
}  // namespace heddle
