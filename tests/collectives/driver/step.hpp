// One collective call as a kernel sees it, with what the kernel does around the call.
#pragma once

#include <cuda_runtime_api.h>

#include <heddle/abi/call.hpp>

namespace heddle::test {

using abi::Kind;

/// Who makes the call. `whole_grid` is `Grid{}`; `blocks` is `Grid{first_block, blocks}`.
enum class Form : uint8_t { thread, warp, block, blocks, whole_grid, host, stream };

/// The variant of an alltoallv that passes no offsets.
inline constexpr int kPacked = 1;

struct Step {
  Kind kind;
  abi::Type type;
  abi::Operator op;
  bool whole_grid;
  int variant;     ///< of an alltoallv
  uint32_t calls;  ///< how often a kernel makes it
  int team;
  int channel;
  int root;
  char* dst;
  char* src;
  size_t count;  ///< elements
  size_t element_bytes;
  ptrdiff_t dst_stride;
  ptrdiff_t src_stride;
  size_t* table;  ///< alltoallv: see reference.hpp

  int first_block;  ///< the blocks of the launch that take this step
  int blocks;
  uint32_t delay_us;  ///< one thread is this late with its share of `src`
  const char* input;  ///< copied to `src` before the call; aligned like it
  size_t src_bytes;
  bool poisons;    ///< `dst` is poisoned again just before the call: only the caller's has to be ready
  bool overwrite;  ///< `src` is overwritten as soon as the call returns
  char* seen;      ///< receives `dst` as soon as the call returns; aligned like it
  size_t dst_bytes;
  int* status;  ///< receives what the call returned, unless that is 0
};

using Kernel = void (*)(const Step* steps, int count);
/// The stream is ignored by the host forms.
using HostCall = int (*)(const Step& step, cudaStream_t stream);

/// A function of the library, and how to call it: from the host, or in a kernel.
struct Named {
  const char* name;
  Kind kind;
  Form form;
  abi::Type type;
  abi::Operator op;
  HostCall host_call;
  Kernel kernel = nullptr;
};

/// These make every kind of call through the C++ API: reductions only as sums of `kCoreTypes`, and alltoalls
/// and alltoallv only of 2-byte types.
Kernel thread_kernel();
Kernel warp_kernel();
Kernel block_kernel();
Kernel grid_kernel();
inline constexpr abi::Type kCoreTypes[] = {abi::Type::f32, abi::Type::bf16, abi::Type::u8};

/// What `perform` does before and after a call, for the host and stream forms. Each takes one step.
Kernel before_kernel();
Kernel after_kernel();

inline constexpr unsigned char kOverwritten = 0x3c;

}  // namespace heddle::test
