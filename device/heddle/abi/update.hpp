// The atomic operations on a remote word, as the host, kernels and the network proxy name them.
#pragma once

#include <heddle/abi/integers.hpp>

namespace heddle::abi {

/// `float_add` is `add` on a half, float or double, which the width tells apart.
enum class Update : uint8_t { fetch, set, add, bit_and, bit_or, bit_xor, compare_swap, float_add };

}  // namespace heddle::abi
