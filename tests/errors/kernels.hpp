// One device call, chosen at run time, with whatever arguments a test likes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace heddle::test {

// clang-format off
enum class Call : uint8_t {
  barrier, broadcast, fcollect, float_sum, float_max, int_sum, float_sum_by_thread, sync_on_channel,
  one_shot_sum, pull_sum, grid_sum, mapped_barrier, mapped_values, alltoalls, alltoallv,
  abandon, sum_and_hold, wait_first, arrive_twice, send_past_the_end, send,
  put, get, put_at_heap_start, put_at_heap_end, atomic_add, signal, put_signal, wait, global_exit, pause
};
// clang-format on

struct Arguments {
  Call call;
  int team = 0;
  void* dst = nullptr;
  const void* src = nullptr;
  size_t count = 4;
  int pe = 0;  ///< or the root
  int option =
      0;  ///< a channel, an operator, a comparison, a status, a stride, a capacity, an offset or milliseconds
  unsigned blocks = 1;
  uint64_t* signal = nullptr;
};

/// Launches the call on the default stream, and returns at once.
void start_kernel(const Arguments& arguments);
/// The status of nvshmemx_collective_launch.
int launch_collectively(unsigned blocks);

}  // namespace heddle::test
