// What the stream kernels and the limit on their blocks both assume.
#pragma once

namespace heddle::runtime {

/// The blocks of one stream collective on a multiprocessor. Twice as many fit there.
inline constexpr int kStreamBlocksPerSm = 2;

}  // namespace heddle::runtime
