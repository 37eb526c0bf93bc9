#include "runtime/session.hpp"

#include <fmt/core.h>

#include "runtime/resources.hpp"

namespace heddle::runtime {

Session::Session(Job& job, const HostCollective& world, const SessionHooks& hooks)
    : resources_(std::make_unique<Resources>(job, world)), hooks_(hooks) {
  try {
    world.together([&] { hooks_.start(*this); });
  } catch (const SharedError&) {
    hooks_.stop();
    throw;
  }
}

Session::~Session() {
  hooks_.stop();
  if (keeps_memory_) resources_.release()->stop();
}

const abi::State& Session::state() const { return resources_->state; }
const abi::TeamState& Session::team(int handle) const { return resources_->teams.at(handle).state; }
const StreamShare& Session::stream_share(int handle) const {
  return resources_->teams.at(handle).stream_share;
}
const Settings& Session::settings() const { return resources_->job.settings(); }

int Session::pe_of(int handle, int rank) const {
  const std::vector<int>& members = resources_->teams.at(handle).members;
  if (rank >= 0 && rank < std::ssize(members)) return members[rank];
  throw Error(Status::invalid_value,
              fmt::format("rank {} is out of range for team {}. Pass one from 0 to {}.", rank, handle,
                          members.size() - 1));
}

CUstream_st* Session::stream() const { return resources_->gpu.stream(); }
void Session::synchronize_stream() const { resources_->gpu.synchronize(); }

uint8_t Session::reach(int pe) const {
  check_pe(pe);
  return resources_->routes.reach(pe);
}

bool Session::in_heap(const void* address, size_t bytes) const {
  return resources_->heap_memory.covers(as_address(address) - as_address(state().local), bytes);
}

void* Session::peer_pointer(const void* address, int pe) const {
  if (pe < 0 || pe >= state().n_pes || !in_heap(address, 1) || !resources_->address_space.maps(pe))
    return nullptr;
  return as_pointer(as_address(address) + static_cast<uint64_t>(int64_t{pe} - state().my_pe) *
                                              resources_->address_space.pe_distance());
}

void* Session::multicast_pointer(int handle, const void* address, size_t bytes) const {
  const abi::TeamState& entry = team(handle);
  const uint64_t offset = as_address(address) - as_address(state().local);
  return in_heap(address, bytes) && offset + bytes <= entry.multicast_end ? entry.multicast + offset
                                                                          : nullptr;
}

void Session::check_pe(int pe) const {
  if (pe >= 0 && pe < state().n_pes) return;
  throw Error(Status::invalid_value,
              fmt::format("PE {} is out of range. Pass a world PE from 0 to {}.", pe, state().n_pes - 1));
}

void Session::check_heap_range(const char* argument, const void* address, size_t count,
                               size_t element_bytes) const {
  size_t bytes = 0;
  const bool overflows = __builtin_mul_overflow(count, element_bytes, &bytes);
  if (!overflows && (bytes == 0 || in_heap(address, bytes))) return;
  if (!in_heap(address, 1)) {
    throw Error(Status::invalid_value, fmt::format("{} ({}) is outside the symmetric heap. Allocate it with "
                                                   "nvshmem_malloc, and pass this PE's own address.",
                                                   argument, address));
  }
  throw Error(
      Status::invalid_value,
      fmt::format(
          "{} ({}) with {} elements of size {} runs past the end of the symmetric heap. Check the count.",
          argument, address, count, element_bytes));
}

}  // namespace heddle::runtime
