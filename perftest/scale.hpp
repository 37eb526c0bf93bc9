// The sizes that the user did not choose. An emulated thread is a fiber, so there they are small.
#pragma once

#include <cstddef>

namespace heddle::perftest {

inline constexpr bool kEmulated = PERFTEST_EMULATED;

struct Scale {
  unsigned threads;
  unsigned blocks;
  unsigned copy_blocks;    ///< of the plain copy that stream calls are held against
  size_t copy_per_thread;  ///< bytes; enough to hide the launch
  size_t copy;             ///< the most bytes of a plain copy
  size_t compared;         ///< and of a row that sets the routes side by side
};
inline constexpr Scale kScale = kEmulated ? Scale{64, 2, 2, 1 << 10, 32 << 10, 1 << 10}
                                          : Scale{512, 8, 1024, 64 << 10, 64 << 20, 4 << 20};

}  // namespace heddle::perftest
