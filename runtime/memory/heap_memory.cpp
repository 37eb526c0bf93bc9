#include "runtime/memory/heap_memory.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/quantities.hpp"

namespace heddle::runtime {

Binder::Binder(Backing& backing, bootstrap::Members members, Target target)
    : backing_(backing),
      target_(std::move(target)),
      name_(fmt::format("{} of {}", target_.kind, log::name_pes(members))),
      id_(std::hash<std::string>{}(
          std::string(target_.kind)
              .append(reinterpret_cast<const char*>(members.data()), members.size_bytes()))) {
  backing_.binders_.push_back(this);
}

Binder::~Binder() {
  backing_.binders_.remove(this);
  for (const auto& [offset, bytes] : bound_) target_.unbind(offset, bytes);
}

void Binder::catch_up() {
  for (const auto& [offset, chunk] : backing_.chunks_) bind(chunk, offset, chunk.bytes);
}

void Binder::bind(const Chunk& chunk, uint64_t offset, uint64_t bytes) {
  if (offset + bytes > target_.bytes) {
    throw Error(Status::out_of_memory,
                fmt::format("the driver limits a {} to {}.", target_.kind, format_size(target_.bytes)));
  }
  target_.bind(offset, chunk.memory, offset - chunk.offset, bytes);
  bound_.emplace(offset, bytes);
}

void Binder::unbind(uint64_t offset) {
  if (const auto binding = bound_.extract(offset)) target_.unbind(offset, binding.mapped());
}

uint64_t Binder::heap_end() const { return std::min(limit_, backing_.end()); }

uint64_t Backing::end() const {
  return chunks_.empty() ? survey_.heap_offset : chunks_.rbegin()->second.end();
}

uint64_t Backing::first_gap(uint64_t bytes) const {
  uint64_t gap = survey_.heap_offset;
  for (const auto& [offset, chunk] : chunks_) {
    if (offset - gap >= bytes) break;
    gap = chunk.end();
  }
  return gap;
}

bool Backing::covers(uint64_t offset, uint64_t bytes) const {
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

void Backing::commit(const Party& world, Chunk chunk) {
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

void Backing::remove(const Party& world, uint64_t offset) {
  drop(offset);
  world.together([&] { publish(); });
}

/// A binder that fails on any of its members stops at this chunk on all of them.
void Backing::bind_everywhere(const Party& world, const Chunk& chunk) {
  std::map<size_t, std::string> my_failures;
  const auto failures = world.gather_bytes([&] {
    std::string ids;
    for (Binder* binder : binders_) {
      try {
        if (chunk.offset < binder->limit_) binder->bind(chunk, chunk.offset, chunk.bytes);
      } catch (const Error& error) {
        if (binder->target_.essential) throw;
        my_failures.emplace(binder->id_, error.what());
        ids += fmt::format("[{}]", binder->id_);
      }
    }
    return ids;
  });

  bool warned = false;
  for (Binder* binder : binders_) {
    const std::string id = fmt::format("[{}]", binder->id_);
    const auto first =
        std::ranges::find_if(failures, [&](const auto& ids) { return ids.find(id) != ids.npos; });
    if (first == failures.end()) continue;
    binder->unbind(chunk.offset);
    binder->limit_ = chunk.offset;
    if (first - failures.begin() != world.rank()) continue;
    (std::exchange(warned, true) ? log::info : log::warning)(
        fmt::format("the {} covers only the first {} of the heap, and the rest uses peers: {}", binder->name_,
                    format_size(chunk.offset - survey_.heap_offset), my_failures[binder->id_]));
  }
}

void Backing::drop(uint64_t offset) {
  for (Binder* binder : binders_) binder->unbind(offset);
  chunks_.erase(offset);
}

void Backing::publish() const {
  const uint64_t heap_bytes = end() - survey_.heap_offset;
  gpu_.copy(&gpu_.tables()->live.heap_bytes, &heap_bytes, sizeof heap_bytes);
  if (on_change) on_change();
}

}  // namespace heddle::runtime
