#include "runtime/memory/heap_memory.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/quantities.hpp"

namespace heddle::runtime {

Mirror::Mirror(HeapMemory& heap_memory, bootstrap::Members members, Target target)
    : heap_memory_(heap_memory),
      target_(std::move(target)),
      name_(fmt::format("{} of {}", target_.kind, log::name_pes(members))),
      id_(std::hash<std::string>{}(
          std::string(target_.kind)
              .append(reinterpret_cast<const char*>(members.data()), members.size_bytes()))) {
  heap_memory_.mirrors_.push_back(this);
}

Mirror::~Mirror() {
  heap_memory_.mirrors_.remove(this);
  for (const auto& [offset, bytes] : bound_) target_.unbind(offset, bytes);
}

void Mirror::catch_up() {
  for (const auto& [offset, chunk] : heap_memory_.chunks_) bind(chunk, offset, chunk.bytes);
}

void Mirror::bind(const Chunk& chunk, uint64_t offset, uint64_t bytes) {
  if (offset + bytes > target_.bytes) {
    throw Error(Status::out_of_memory,
                fmt::format("the driver limits a {} to {}.", target_.kind, format_size(target_.bytes)));
  }
  target_.bind(offset, chunk.memory, offset - chunk.offset, bytes);
  bound_.emplace(offset, bytes);
}

void Mirror::unbind(uint64_t offset) {
  if (const auto binding = bound_.extract(offset)) target_.unbind(offset, binding.mapped());
}

uint64_t Mirror::heap_end() const { return std::min(limit_, heap_memory_.end()); }

uint64_t HeapMemory::end() const {
  return chunks_.empty() ? layout_.heap_offset : chunks_.rbegin()->second.end();
}

uint64_t HeapMemory::first_gap(uint64_t bytes, uint64_t from) const {
  uint64_t gap = from;
  for (const auto& [offset, chunk] : chunks_) {
    if (offset >= gap && offset - gap >= bytes) break;
    gap = std::max(gap, chunk.end());
  }
  return gap;
}

bool HeapMemory::covers(uint64_t offset, uint64_t bytes) const {
  auto chunk = chunks_.upper_bound(offset);
  if (chunk == chunks_.begin()) return false;
  uint64_t reached = std::prev(chunk)->second.end();
  if (reached <= offset) return false;
  for (; reached - offset < bytes; ++chunk) {
    if (chunk == chunks_.end() || chunk->first != reached) return false;
    reached = chunk->second.end();
  }
  return true;
}

void HeapMemory::commit(const HostCollective& world, Chunk chunk) {
  const uint64_t offset = chunk.offset;
  const Chunk& kept = chunks_.emplace(offset, std::move(chunk)).first->second;
  try {
    bind_everywhere(world, kept);
    world.together([&] { publish(); });
  } catch (const SharedError&) {
    drop(offset);
    world.together([&] { publish(); });
    throw;
  }
}

void HeapMemory::remove(const HostCollective& world, uint64_t offset) {
  drop(offset);
  world.together([&] { publish(); });
}

/// A mirror that fails on any of its members stops at this chunk on all of them.
void HeapMemory::bind_everywhere(const HostCollective& world, const Chunk& chunk) {
  std::map<size_t, std::string> my_failures;
  const auto failures = world.gather_bytes([&] {
    std::string ids;
    for (Mirror* mirror : mirrors_) {
      try {
        if (chunk.offset < mirror->limit_) mirror->bind(chunk, chunk.offset, chunk.bytes);
      } catch (const Error& error) {
        if (mirror->target_.essential) throw;
        my_failures.emplace(mirror->id_, error.what());
        ids += fmt::format("[{}]", mirror->id_);
      }
    }
    return ids;
  });

  bool warned = false;
  for (Mirror* mirror : mirrors_) {
    const std::string id = fmt::format("[{}]", mirror->id_);
    const auto first =
        std::ranges::find_if(failures, [&](const auto& ids) { return ids.find(id) != ids.npos; });
    if (first == failures.end()) continue;
    mirror->unbind(chunk.offset);
    mirror->limit_ = chunk.offset;
    if (first - failures.begin() != world.rank()) continue;
    (std::exchange(warned, true) ? log::info : log::warning)(
        fmt::format("the {} covers only the first {} of the heap, and the rest {}: {}", mirror->name_,
                    format_size(chunk.offset - layout_.heap_offset), mirror->target_.otherwise,
                    my_failures[mirror->id_]));
  }
}

void HeapMemory::drop(uint64_t offset) {
  for (Mirror* mirror : mirrors_) mirror->unbind(offset);
  chunks_.erase(offset);
}

void HeapMemory::publish() const {
  const uint64_t heap_bytes = end() - layout_.heap_offset;
  gpu_.copy(&gpu_.tables()->live.heap_bytes, &heap_bytes, sizeof heap_bytes);
  if (on_change) on_change();
}

}  // namespace heddle::runtime
