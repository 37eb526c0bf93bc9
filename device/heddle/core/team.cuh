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
  HEDDLE_DEVICE int pe(int rank) const { return pe(shape().first_pe, shape().pe_stride, rank); }

  // What the library builds on.
  HEDDLE_DEVICE bool has_entry() const {
    return static_cast<uint32_t>(handle_) < detail::state().team_handles;
  }
  HEDDLE_DEVICE abi::TeamState& entry() const { return detail::state().teams[handle_]; }
  HEDDLE_DEVICE abi::TeamShape shape() const {
    const abi::TeamShape& world = detail::state().world;
    if (handle_ == 0)
      return {world.size,        world.rank,     0, 1, world.routes, world.wide_rows,
              world.narrow_rows, world.rank_bits};
    const auto* const halves = reinterpret_cast<const instr::Word16*>(&entry());
    const instr::Word16 loaded[] = {instr::load(halves), instr::load(halves + 1)};
    return instr::bit_cast<abi::TeamShape>(loaded);
  }
  /// Where the area starts in the span, counted in cells.
  HEDDLE_DEVICE uint32_t first_cell() const {
    return abi::area_start(static_cast<uint32_t>(handle_), detail::state().world_area_cells,
                           detail::state().area_cells);
  }
  HEDDLE_DEVICE abi::AreaHead& area() const {
    return *reinterpret_cast<abi::AreaHead*>(detail::cell_at(first_cell()));
  }
  HEDDLE_DEVICE int pe(int first_pe, int pe_stride, int rank) const {
    return pe_stride != 0 ? first_pe + rank * pe_stride : area().members[rank];
  }
  HEDDLE_DEVICE abi::ChannelState& channel_state() const { return area().channels[channel_]; }
  HEDDLE_DEVICE abi::Call& last_call() const {
    return channel_ == 0 ? entry().last_call : channel_state().call;
  }
  HEDDLE_DEVICE abi::Progress& progress() const { return detail::state().live->progress[handle_][channel_]; }

 private:
  int handle_;
  int channel_;
};

namespace detail {

/// A team that exists and one of its channels, with their shape at hand.
class Members {
 public:
  /// With a mailbox that the host has placed.
  HEDDLE_DEVICE Members(Team team, const abi::TeamShape& shape, abi::MailboxPlace mailbox)
      : team_(team),
        size_(shape.size),
        rank_(shape.rank),
        first_pe_(shape.first_pe),
        pe_stride_(shape.pe_stride),
        routes_(shape.routes),
        rank_bits_(shape.rank_bits),
        rows_(mailbox.rows),
        mailbox_cell_(mailbox.cell) {}
  HEDDLE_DEVICE Members(Team team, const abi::TeamShape& shape)
      : Members(team, shape, abi::mailbox_of(shape, team.first_cell(), team.channel())) {}
  HEDDLE_DEVICE explicit Members(Team team) : Members(team, team.shape()) {}

  /// Starts a long step: nothing that follows from the shape is worked out before, to be held all through.
  HEDDLE_DEVICE void begin_step() {
    size_ = static_cast<int>(instr::opaque(size_));
    rank_ = static_cast<int>(instr::opaque(rank_));
  }

  HEDDLE_DEVICE Team team() const { return team_; }
  HEDDLE_DEVICE int size() const { return size_; }
  HEDDLE_DEVICE int rank() const { return rank_; }
  HEDDLE_DEVICE int pe(int member) const { return team_.pe(first_pe_, pe_stride_, member); }
  HEDDLE_DEVICE bool is_regular() const { return pe_stride_ != 0; }
  HEDDLE_DEVICE int pe_stride() const { return pe_stride_; }
  /// Leaves the code for irregular teams out of what follows.
  HEDDLE_DEVICE void assume_regular() { known_regular_ = true; }
  HEDDLE_DEVICE uint32_t rank_bits() const { return rank_bits_; }
  /// A bit for each member from `first` on.
  HEDDLE_DEVICE uint32_t ranks_from(int first) const { return instr::bit(greatest(size_ - first, 0)) - 1; }
  /// Of each buffer of the channel's mailbox.
  HEDDLE_DEVICE uint32_t rows() const { return rows_; }
  /// Where the buffer of a round starts.
  HEDDLE_DEVICE uint32_t buffer_cell(uint32_t epoch) const {
    return mailbox_cell_ + epoch % 2 * rows_ * size_;
  }
  /// The member `steps` to the right of this one, for 0 to size() steps.
  HEDDLE_DEVICE int after(int steps) const { return rank() + steps - (rank() + steps < size() ? 0 : size()); }
  HEDDLE_DEVICE bool has(abi::TeamRoutes route) const { return (routes_ & route) != 0; }
  /// A mapped member's copy of a symmetric address.
  template <class T>
  HEDDLE_DEVICE T* on(int member, T* symmetric) const {
    return known_regular_ ? spans_away(symmetric, (member - rank_) * pe_stride_)
                          : on_pe(symmetric, pe(member));
  }

 private:
  Team team_;
  int size_;
  int rank_;
  int first_pe_;
  int pe_stride_;
  uint32_t routes_;
  uint32_t rank_bits_;
  uint32_t rows_;
  uint32_t mailbox_cell_;
  bool known_regular_ = false;
};

HEDDLE_DEVICE bool has_channel(Team team) { return static_cast<uint32_t>(team.channel()) < abi::kChannels; }

/// No members and no routes, unless the team and its channel exist.
HEDDLE_DEVICE Members members_if_any(Team team) {
  const bool in_table = !kChecks || all_of(team.handle() == 0 || team.has_entry(), has_channel(team));
  return {team, in_table ? team.shape() : abi::TeamShape{}};
}

/// Fails in the name of `call` unless they do.
HEDDLE_DEVICE Members members_of(Team team, const abi::Call& call) {
  const Members members = members_if_any(team);
  if (kChecks && HEDDLE_UNLIKELY(members.size() == 0)) {
    fail(team.valid() ? abi::Fault::invalid_channel : abi::Fault::invalid_team, call, team.handle(),
         static_cast<uint64_t>(team.channel()));
  }
  return members;
}

}  // namespace detail
}  // namespace heddle
