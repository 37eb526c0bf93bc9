#include "runtime/memory/allocator.hpp"

namespace heddle::runtime {
namespace {

uint64_t padding_of(uint64_t offset, uint64_t alignment) { return -offset & (alignment - 1); }

}  // namespace

Allocator::Range Allocator::take(Ranges::iterator range) {
  const Range taken{range->first, range->second};
  free_by_size_.erase({taken.bytes, taken.offset});
  free_.erase(range);
  return taken;
}

void Allocator::add(Range range) {
  if (range.bytes == 0) return;
  if (const auto next = free_.find(range.offset + range.bytes); next != free_.end())
    range.bytes += take(next).bytes;
  if (const uint64_t before = free_before(range.offset); before != 0) {
    range = {take(free_.find(range.offset - before)).offset, before + range.bytes};
  }
  free_.emplace(range.offset, range.bytes);
  free_by_size_.emplace(range.bytes, range.offset);
}

std::optional<Allocator::Range> Allocator::find(uint64_t bytes, uint64_t alignment) const {
  // Aligned blocks leave gaps that are large enough but start at the wrong place. After a few of those, a
  // range that fits wherever it starts will do.
  constexpr int kMostMisfits = 16;
  const auto roomy = free_by_size_.lower_bound({bytes + alignment - 1, 0});
  int misfits = 0;
  for (auto candidate = free_by_size_.lower_bound({bytes, 0}); candidate != free_by_size_.end();
       ++candidate) {
    if (misfits++ == kMostMisfits && roomy != free_by_size_.end()) candidate = roomy;
    const auto [length, start] = *candidate;
    if (padding_of(start, alignment) <= length - bytes) return Range{start, length};
  }
  return {};
}

std::optional<uint64_t> Allocator::allocate(uint64_t bytes, uint64_t alignment) {
  const std::optional<Range> range = find(bytes, alignment);
  if (!range) return {};
  const uint64_t padding = padding_of(range->offset, alignment);
  const uint64_t start = range->offset + padding;
  take(free_.find(range->offset));
  add({range->offset, padding});
  add({start + bytes, range->bytes - padding - bytes});
  blocks_.emplace(start, bytes);
  return start;
}

void Allocator::release(uint64_t offset) {
  add({offset, blocks_.at(offset)});
  blocks_.erase(offset);
}

bool Allocator::resize(uint64_t offset, uint64_t bytes) {
  uint64_t& size = blocks_.at(offset);
  const auto next = free_.find(offset + size);
  const uint64_t room = size + (next == free_.end() ? 0 : next->second);
  if (bytes > room) return false;
  if (next != free_.end()) take(next);
  size = bytes;
  add({offset + bytes, room - bytes});
  return true;
}

std::optional<Allocator::Range> Allocator::block_around(uint64_t offset) const {
  auto block = blocks_.upper_bound(offset);
  if (block == blocks_.begin()) return {};
  --block;
  if (offset - block->first >= block->second) return {};
  return Range{block->first, block->second};
}

uint64_t Allocator::free_before(uint64_t end) const {
  auto range = free_.lower_bound(end);
  if (range == free_.begin()) return 0;
  --range;
  return range->first + range->second == end ? range->second : 0;
}

}  // namespace heddle::runtime
