// What the stream calls on a team may use.
#pragma once

#include "runtime/memory/mailboxes.hpp"

namespace heddle::runtime {

/// Equal on all members.
struct StreamShare {
  uint32_t blocks;
  uint32_t threads;  ///< of all blocks of a call: half of what a member's share of its GPU holds
  uint32_t places;   ///< see JobLayout::stream_places
  uint64_t offset;   ///< of the team's area in the span
  AreaParts area;
};

}  // namespace heddle::runtime
