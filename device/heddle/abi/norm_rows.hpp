// The operands of an all-reduce with residual and RMSNorm, in a kernel or on a stream.
#pragma once

#include <heddle/abi/type_of.hpp>

namespace heddle {

inline constexpr int kMostHidden = 16384;

/// `tokens` rows of `hidden` elements of T, which is __nv_bfloat16 or __half, in any device memory. Each
/// becomes
///
///   residual = round(round(the members' in, summed in fp32 in rank order) + residual)
///   out      = round(residual / sqrt(mean(residual^2) + epsilon) * weight)
///
/// Its bits depend on nothing else: not on the batch, the route or the shape of the block. `out` may be `in`;
/// all other buffers lie apart. It is fastest if they are aligned to 16 bytes, and `hidden` is a multiple
/// of 8.
template <class T>
struct NormRows {
  const T* in;
  T* residual;      ///< null: none is added or kept
  const T* weight;  ///< one row
  T* out;           ///< may be null if there is `quantized`
  int tokens;
  int hidden;
  float epsilon;
  /// If not null, gets `out` before its rounding, over the row's scale.
  __nv_fp8_e4m3* quantized = nullptr;
  float* scales = nullptr;  ///< one for each row: its largest magnitude over 448

  HEDDLE_ABI_FUNCTION bool lacks_a_buffer() const {
    return in == nullptr || weight == nullptr || (quantized == nullptr ? out == nullptr : scales == nullptr);
  }
};

}  // namespace heddle
