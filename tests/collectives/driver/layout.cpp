#include "tests/collectives/driver/layout.hpp"

#include <algorithm>
#include <map>

#include "tests/collectives/driver/reference.hpp"

namespace heddle::test {
namespace {

constexpr size_t kBoundary = 256;

Memory source_memory(const Case& c) {
  return c.local && !reduces(c.kind) ? Memory::local : Memory::symmetric;
}

Memory destination_memory(const Case& c) {
  return c.local && c.kind == Kind::reducescatter ? Memory::local : Memory::symmetric;
}

/// Local buffers are aligned differently on each PE, which must not affect the choice of algorithm.
size_t misalignment(const Case& c, Memory memory, size_t elements) {
  if (memory == Memory::local) elements += std::max(c.team.rank(), 0);
  return elements * size_of(c.type) % kBoundary;
}

std::array<int, 4> lane_of(const Case& c) {
  return {c.stream, c.first_block, blocks_of(c), static_cast<int>(source_memory(c))};
}

}  // namespace

bool is_in_place(const Case& c) {
  return c.in_place && (c.kind == Kind::broadcast || c.kind == Kind::fcollect || reduces(c.kind));
}

int blocks_of(const Case& c) { return c.form == Form::blocks || c.form == Form::whole_grid ? c.blocks : 1; }

Layout::Layout(const std::vector<Case>& cases) {
  bytes.fill(kGuardBytes);
  const auto take = [this](Memory memory, size_t size, size_t shift = 0) {
    size_t& end = bytes[static_cast<size_t>(memory)];
    const Place place{memory, end + shift, size};
    end = (place.offset + size + kGuardBytes) / kBoundary * kBoundary + kBoundary;
    return place;
  };

  std::map<std::array<int, 4>, Place> lanes;
  for (const Case& c : cases) {
    Place& lane = lanes[lane_of(c)];
    if (c.overwrite) lane.bytes = std::max(lane.bytes, source_count(c) * size_of(c.type) + kBoundary);
  }
  for (auto& [key, lane] : lanes) lane = take(static_cast<Memory>(key.back()), lane.bytes);

  for (const Case& c : cases) {
    const size_t src_bytes = source_count(c) * size_of(c.type);
    const size_t src_shift = misalignment(c, source_memory(c), c.src_offset);
    Places p;
    p.dst = take(destination_memory(c), destination_count(c) * size_of(c.type),
                 misalignment(c, destination_memory(c), c.dst_offset));
    if (is_in_place(c) && c.kind == Kind::reducescatter) {
      p.src = take(Memory::symmetric, src_bytes, src_shift);
      p.dst = {Memory::symmetric, p.src.offset + std::max(c.team.rank(), 0) * p.dst.bytes, p.dst.bytes};
    } else if (is_in_place(c)) {
      const size_t block = c.kind == Kind::fcollect ? std::max(c.team.rank(), 0) : 0;
      const bool gives = c.kind != Kind::broadcast || c.team.rank() == c.root;
      p.src = {Memory::symmetric, p.dst.offset + block * src_bytes, gives ? src_bytes : 0};
    } else if (c.overwrite) {
      p.src = {source_memory(c), lanes[lane_of(c)].offset + src_shift, src_bytes};
    } else {
      p.src = take(source_memory(c), src_bytes, src_shift);
    }
    p.input = take(Memory::local, p.src.bytes, p.src.offset % 16);
    p.seen = take(Memory::local, p.dst.bytes, p.dst.offset % 16);
    p.status = take(Memory::local, sizeof(int));
    if (c.kind == Kind::alltoallv) p.table = take(Memory::local, kTableRows * c.team.size() * sizeof(size_t));
    places.push_back(p);
  }
}

}  // namespace heddle::test
