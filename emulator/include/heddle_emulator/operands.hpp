// The PTX types and operators of the instructions that reduce in memory or in the switch.
#pragma once

#include <cstdint>

namespace heddle::emulator {

/// Packed types (f16x2, e4m3x4, ...) are named by their element; the width of the access gives the count.
enum class Element : uint8_t { b32, b64, u32, s32, u64, s64, f16, bf16, f32, f64, e4m3, e5m2 };
enum class Reduction : uint8_t { add, min, max, bit_and, bit_or, bit_xor };
/// The `.acc::` qualifier. With `element`, every partial sum is rounded to the element's type.
enum class Accumulate : uint8_t { element, f16, f32 };

}  // namespace heddle::emulator
