// The counts and offsets of an alltoallv, which host and device calls take alike.
#pragma once

namespace heddle {

/// One entry per member, in elements, in memory that the call's kernel can reach.
template <class Count>
struct Splits {
  const Count* send_counts;
  const Count* send_offsets = nullptr;  ///< into `src`; null if the blocks are packed in team order
  Count* received_counts = nullptr;     ///< output, or null
  Count* received_offsets = nullptr;    ///< output, or null: the running sum of `received_counts`
};

}  // namespace heddle
