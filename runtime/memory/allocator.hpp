// Hands out offsets. It is deterministic, so PEs that make the same calls get the same offsets.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace heddle::runtime {

/// Best fit, or nearly so among many aligned blocks, with free neighbours merged.
class Allocator {
 public:
  struct Range {
    uint64_t offset;
    uint64_t bytes;
  };

  /// Makes a range available. It must be disjoint from all earlier ones.
  void add(Range range);
  /// `bytes` is not 0 and `alignment` is a power of two. Nothing if no free range can hold it.
  std::optional<uint64_t> allocate(uint64_t bytes, uint64_t alignment);
  /// `offset` starts a block.
  void release(uint64_t offset);
  /// Changes a block's size where it is. False if what follows is in the way.
  bool resize(uint64_t offset, uint64_t bytes);

  [[nodiscard]] std::optional<Range> block_around(uint64_t offset) const;
  /// The length of the free range that ends at `end`, or 0.
  [[nodiscard]] uint64_t free_before(uint64_t end) const;

 private:
  using Ranges = std::map<uint64_t, uint64_t>;  ///< offset to bytes

  [[nodiscard]] std::optional<Range> find(uint64_t bytes, uint64_t alignment) const;
  Range take(Ranges::iterator range);

  Ranges blocks_;
  Ranges free_;
  std::set<std::pair<uint64_t, uint64_t>> free_by_size_;  ///< (bytes, offset)
};

}  // namespace heddle::runtime
