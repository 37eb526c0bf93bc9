// Teams and symmetric addresses, as kernels see them.
#pragma once

#include <heddle/abi/state.hpp>
#include <heddle/failure.cuh>

namespace heddle {
namespace detail {

/// The offset of a symmetric address in the span; with a PE it makes a remote address.
HEDDLE_DEVICE uint64_t offset_of(const void* symmetric) {
  return reinterpret_cast<uintptr_t>(symmetric) - reinterpret_cast<uintptr_t>(state().local);
}

/// `symmetric` in the span of `pe`, which must be mapped.
template <class T>
HEDDLE_DEVICE T* on_pe(T* symmetric, int pe) {
  const auto distance = static_cast<uint64_t>(int64_t{pe - state().my_pe}) * state().span;
  return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(symmetric) + distance);
}

HEDDLE_DEVICE bool is_mapped(int pe) {
  return state().all_mapped || (state().reach[pe] & abi::kReachMapped) != 0;
}

/// The head of an abi::TeamState, which loads in one instruction.
struct alignas(16) TeamShape {
  int16_t size;
  int16_t rank;
  int16_t first_pe;
  int16_t pe_stride;
  uint16_t routes;
  uint16_t small_slot_bytes;
  uint32_t large_slot_bytes;
};

}  // namespace detail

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

  /// Whether this PE is a member of a team that exists. The queries below need that.
  HEDDLE_DEVICE bool valid() const { return has_entry() && size() != 0; }
  HEDDLE_DEVICE int size() const { return entry().size; }
  HEDDLE_DEVICE int rank() const { return entry().rank; }
  /// The world PE of a member.
  HEDDLE_DEVICE int pe(int rank) const { return pe(shape(), rank); }

  // What the library builds on.
  HEDDLE_DEVICE bool has_entry() const { return static_cast<uint32_t>(handle_) < abi::kMaxTeams; }
  HEDDLE_DEVICE abi::TeamState& entry() const { return detail::state().teams[handle_]; }
  HEDDLE_DEVICE detail::TeamShape shape() const {
    return instr::load(reinterpret_cast<const detail::TeamShape*>(&entry()));
  }
  HEDDLE_DEVICE int pe(const detail::TeamShape& shape, int rank) const {
    return shape.pe_stride != 0 ? shape.first_pe + rank * shape.pe_stride : members()[rank];
  }
  HEDDLE_DEVICE char* area() const {
    return detail::state().local + uint64_t{static_cast<uint32_t>(handle_)} * detail::state().area_bytes;
  }
  HEDDLE_DEVICE const int16_t* members() const { return from_area_end<int16_t>(abi::kMembersFromEnd); }
  HEDDLE_DEVICE uint64_t* counters() const {
    return from_area_end<uint64_t>(abi::kCountersFromEnd -
                                   static_cast<uint32_t>(channel_) * abi::kCounterBytes);
  }
  HEDDLE_DEVICE abi::ChannelState& channel_state() const {
    return channel_ == 0 ? entry().first_channel
                         : from_area_end<abi::ChannelState>(abi::kChannelStatesFromEnd)[channel_];
  }

 private:
  template <class T>
  HEDDLE_DEVICE T* from_area_end(uint32_t bytes) const {
    return reinterpret_cast<T*>(area() + (detail::state().area_bytes - bytes));
  }

  int handle_;
  int channel_;
};

}  // namespace heddle
