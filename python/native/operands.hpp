// The arrays of one call on a stream. Those in pageable host memory go through copies on the GPU.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <mutex>
#include <vector>

#include "python/native/array.hpp"

namespace heddle::python {

enum class Use : uint8_t { read, written };

struct Operand {
  const char* name;
  const Array* array;  ///< may be null
  Use use;
};

/// A call whose results the host is to see. It is made and destroyed with the GIL.
class PendingCall {
 public:
  PendingCall(std::initializer_list<Operand> operands, cudaStream_t stream);
  ~PendingCall();
  PendingCall(const PendingCall&) = delete;
  PendingCall& operator=(const PendingCall&) = delete;

  /// Before the launch. Arrays that overlap share one copy, so a call in place stays one.
  void copy_in();
  /// Where kernels find an operand.
  [[nodiscard]] char* on_gpu(char* data) const;
  void mark_launched();

  /// Once this holds, the results are in the arrays.
  bool is_done();
  void wait();

 private:
  struct Copy {
    char* host;
    size_t bytes;
    char* allocation = nullptr;

    [[nodiscard]] char* gpu() const;
  };

  bool finish_if_ended();
  void free_copies();

  std::vector<std::pair<Array, Use>> arrays_;
  std::vector<Copy> copies_;
  cudaStream_t stream_;
  cudaEvent_t launched_ = nullptr;
  std::mutex finishing_;
  bool is_done_ = false;
};

/// Checks the operands. Gives null if all are on the GPU, where the stream orders their use.
std::unique_ptr<PendingCall> pending_call_for(const char* call, std::initializer_list<Operand> operands,
                                              cudaStream_t stream);

/// One that no other stream waits for. It is never destroyed.
cudaStream_t make_stream();

}  // namespace heddle::python
