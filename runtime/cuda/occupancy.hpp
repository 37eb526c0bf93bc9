// What the stream kernels and the limit on their blocks both assume.
#pragma once

#include <cstdint>

namespace heddle::runtime {

/// The most threads in a block of a stream collective. Two such blocks fit a multiprocessor.
inline constexpr uint32_t kStreamThreads = 512;

}  // namespace heddle::runtime
