// What this process's host threads are doing, as far as stall reports and the end of a job need to know.
#pragma once

#include <atomic>
#include <chrono>

namespace heddle::runtime::diagnosis {

/// One for the process, since a public call may begin before there is a job. Any thread may use it.
struct HostActivity {
  /// `name` lives as long as the process.
  void enter_call(const char* name) noexcept {
    last_call.store(name, std::memory_order_relaxed);
    open_calls.fetch_add(1, std::memory_order_relaxed);
  }
  void leave_call() noexcept { open_calls.fetch_sub(1, std::memory_order_relaxed); }

  /// The host has waited this long for an answer from `pe` over the network. A wait of zero has ended.
  void note_network_wait(int pe, std::chrono::milliseconds waited) noexcept {
    network_wait_pe = pe;
    network_wait = waited;
  }

  std::atomic<const char*> last_call{"nvshmem_init"};
  std::atomic<int> open_calls{0};
  std::atomic<int> network_wait_pe{-1};
  std::atomic<std::chrono::milliseconds> network_wait{std::chrono::milliseconds::zero()};
  /// A thread of the program is about to end the job, and will launch nothing more.
  std::atomic<bool> program_stopped{false};
  /// The watcher has told kernels to stop because the job ends. CUDA errors from then on follow from that.
  std::atomic<bool> job_is_ending{false};
};

}  // namespace heddle::runtime::diagnosis
