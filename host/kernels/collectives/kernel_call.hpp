// What the host hands to the stream kernel of a collective, and how it finds that kernel.
#pragma once

#include <heddle/abi/state.hpp>
#include <heddle/host/calls.hpp>

#include "runtime/cuda/occupancy.hpp"

namespace heddle::host {

using runtime::kStreamThreads;

/// A call whose arguments are right, and how its blocks share it.
struct KernelCall {
  abi::TeamShape shape;
  int team;
  int channel;           ///< of block 0. Block b has the stream channel `channel + b`
  uint32_t stream_cell;  ///< where the mailbox of stream channel 0 starts in the span
  uint32_t stream_rows;
  void* dst;
  const void* src;
  uint64_t count;
  uint64_t bytes;       ///< of the message, or of each member's block
  uint64_t part_bytes;  ///< what a block takes of those
  uint32_t element_bytes;
  int root;
  abi::Kind kind;
  abi::Type type;
  abi::Operator op;
  bool hands_on_at_once;  ///< the next kernel may be launched before the members have met

  uint32_t staging_bytes;  ///< of dynamic shared memory; 0 where the team has no use for it
  uint32_t scratch_bytes;  ///< of each block; 0 where the call uses its own buffers
  char* scratch;
  double factor;
  int64_t dst_stride;  ///< this and the next: alltoalls
  int64_t src_stride;
  Splits<void> splits;  ///< alltoallv
  abi::State state;
};

using Kernel = void (*)(KernelCall);

/// What a kernel holds. The mapped forms are for regular teams whose members map each other, and among
/// reductions only for sums of float, half and bf16.
enum class Form : uint8_t {
  one_shot,
  two_shot,
  mapped_flags,
  mapped_direct,
  mapped_scratch,
  any_route,  ///< flags, direct or through scratch
};
inline constexpr Form kForms[] = {Form::one_shot,      Form::two_shot,       Form::mapped_flags,
                                  Form::mapped_direct, Form::mapped_scratch, Form::any_route};

// Each gives null for what it does not hold. They are files of their own so that they compile side by side.
Kernel copy_kernel(Form form, abi::Kind kind, size_t width);
Kernel sum_kernel(Form form, abi::Kind kind, abi::Type type);
Kernel float_kernel(Form form, abi::Type type);
Kernel integer_kernel(Form form, size_t width);
Kernel complex_product_kernel(Form form, abi::Type type);

}  // namespace heddle::host
