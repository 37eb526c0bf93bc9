// The proxy's way to GPU memory: an ordered queue of copies that the program cannot hold up.
//
// It has a CUDA context of its own. In the program's, a copy waits while another thread is in cudaMemcpy,
// cudaFree or a kernel's first launch, and those wait for a kernel that may be waiting for the copy.
// The heap is mapped per device, so both contexts reach it.
#pragma once

#include <vector>

#include "runtime/cuda/virtual_memory.hpp"

namespace heddle::runtime::network {

void destroy_context(const CUcontext& context);

class CopyEngine {
 public:
  /// On the GPU of the current context, which stays current.
  CopyEngine();
  ~CopyEngine();

  /// For the thread that is to use it.
  void adopt() const;
  /// The host side is pinned memory, made portable. A copy of a few words waits for others to join it.
  void to_device(char* device, const char* host, size_t bytes);
  void to_host(char* host, const char* device, size_t bytes);
  /// Starts the copies that wait. So does asking for a finish.
  void submit_words();
  /// Says whether all copies are done.
  [[nodiscard]] bool try_finish();
  void finish();

 private:
  void write_word(CUdeviceptr address, const void* word, size_t bytes);

  std::vector<CUstreamBatchMemOpParams> words_;  ///< to be written by one call, which costs less than several
  Owned<CUcontext, destroy_context> own_context_;
  CUcontext context_ = nullptr;  ///< that, or the program's where the GPU allows only one
  CUstream stream_ = nullptr;
};

}  // namespace heddle::runtime::network
