// This PE's GPU: its context, the private stream, and the small tables that kernels read and write.
#pragma once

#include <heddle/abi/reports.hpp>
#include <heddle/abi/state.hpp>

#include "runtime/cuda/capabilities.hpp"
#include "runtime/cuda/pinned_memory.hpp"

namespace heddle::runtime {

void restore_context_flags(const unsigned& flags);
void destroy_stream(const CUstream& stream);
void free_device_memory(const CUdeviceptr& address);

using Stream = Owned<CUstream, destroy_stream>;
/// Waits for no other stream, and its kernels go before the blocks that a program's grids have queued.
Stream create_urgent_stream();

/// Whether the program has chosen a GPU on this thread.
bool has_current_context();
/// True late in the exit of a process, which is when some programs finalize.
bool driver_has_shut_down();

class Gpu {
 public:
  /// What lives in device memory outside the span.
  struct Tables {
    abi::TeamState teams[abi::kMaxTeams];
    abi::Live live;
    uint8_t reach[abi::kMaxPes];
  };

  /// Takes the current context. Without one it takes the first GPU, as the program's next CUDA call would.
  Gpu();

  [[nodiscard]] CUcontext context() const { return context_; }
  [[nodiscard]] CUdevice device() const { return device_; }
  [[nodiscard]] const Capabilities& capabilities() const { return capabilities_; }
  [[nodiscard]] CUstream stream() const { return *stream_; }
  /// A device address, zeroed at first.
  [[nodiscard]] Tables* tables() const { return reinterpret_cast<Tables*>(as_pointer(*tables_)); }
  [[nodiscard]] abi::Reports& reports() const {
    return *reinterpret_cast<abi::Reports*>(as_pointer(reports_->start));
  }

  /// Throws if the program has destroyed the context, after which no handle of this PE may be used.
  void require_not_reset() const;

  // All of these use the private stream, and so never wait for the program's kernels.
  /// Returns when the copy is done.
  void copy(void* destination, const void* source, size_t bytes) const;
  /// Returns at once.
  void zero(void* address, size_t bytes) const;
  void synchronize() const;

 private:
  CUcontext context_ = nullptr;
  unsigned long long context_id_ = 0;
  CUdevice device_{};
  Capabilities capabilities_;
  Owned<unsigned, restore_context_flags> program_flags_;
  Stream stream_;
  Owned<CUdeviceptr, free_device_memory> tables_;
  PinnedMemory reports_;
};

}  // namespace heddle::runtime
