// The memory behind the heap: its chunks, and the multicast objects and endpoints that must follow them.
#pragma once

#include <list>

#include "runtime/memory/address_space.hpp"

namespace heddle::runtime {

class HeapMemory;

/// Binds stretches of the span, at their own offsets, to one multicast object or logical endpoint, or to the
/// network.
class Mirror {
 public:
  /// Both take a span offset; `bind` then the memory and the offset into it. Both end with the length.
  struct Target {
    const char* kind;  ///< for messages, such as "multicast object"
    std::function<void(uint64_t, const Handle&, uint64_t, uint64_t)> bind;
    std::function<void(uint64_t, uint64_t)> unbind;
    uint64_t bytes;
    /// Peers have no other way to this memory, so the heap cannot grow without it.
    bool essential = false;
    const char* otherwise = "uses peers";  ///< what the heap does where it is not bound
  };

  /// From now on the mirror follows the heap, which `members` (sorted) do together.
  Mirror(HeapMemory& heap_memory, bootstrap::Members members, Target target);
  ~Mirror();
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;

  /// Binds the chunks that the heap has already.
  void catch_up();
  void bind(const Chunk& chunk, uint64_t offset, uint64_t bytes);
  /// Does nothing if no binding starts at `offset`.
  void unbind(uint64_t offset);

  /// The span offset below which all members have bound the heap.
  [[nodiscard]] uint64_t heap_end() const;

 private:
  friend HeapMemory;

  HeapMemory& heap_memory_;
  Target target_;
  std::string name_;
  size_t id_;  ///< the same on its members, and no other mirror's
  uint64_t limit_ = UINT64_MAX;
  std::map<uint64_t, uint64_t> bound_;  ///< offset to bytes
};

class HeapMemory {
 public:
  HeapMemory(const Gpu& gpu, const JobLayout& layout) : gpu_(gpu), layout_(layout) {}

  /// The span offset at which the last chunk ends.
  [[nodiscard]] uint64_t end() const;
  /// The lowest span offset with no chunk in the next `bytes`.
  [[nodiscard]] uint64_t first_gap(uint64_t bytes, uint64_t from) const;
  /// Whether chunks cover all of a range.
  [[nodiscard]] bool covers(uint64_t offset, uint64_t bytes) const;

  /// Collective over the world. Binds a chunk everywhere, keeps it, and tells the device. Throws SharedError.
  void commit(const HostCollective& world, Chunk chunk);
  /// Collective over the world, once nobody uses the chunk.
  void remove(const HostCollective& world, uint64_t offset);

  /// Runs whenever the ends change, to pass them on to the device.
  std::function<void()> on_change;

 private:
  friend Mirror;

  void bind_everywhere(const HostCollective& world, const Chunk& chunk);
  void drop(uint64_t offset);
  void publish() const;

  const Gpu& gpu_;
  const JobLayout& layout_;
  std::map<uint64_t, Chunk> chunks_;
  std::list<Mirror*> mirrors_;
};

}  // namespace heddle::runtime
