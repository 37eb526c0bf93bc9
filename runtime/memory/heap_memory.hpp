// The memory behind the heap: its chunks, and the multicast objects and endpoints that must follow them.
#pragma once

#include <list>

#include "runtime/memory/address_space.hpp"

namespace heddle::runtime {

class Backing;

/// Binds stretches of the span, at their own offsets, to one multicast object or logical endpoint.
class Binder {
 public:
  /// Both take a span offset; `bind` then the memory and the offset into it. Both end with the length.
  struct Target {
    const char* kind;  ///< for messages, such as "multicast object"
    std::function<void(uint64_t, const Handle&, uint64_t, uint64_t)> bind;
    std::function<void(uint64_t, uint64_t)> unbind;
    uint64_t bytes;
    /// Peers have no other way to this memory, so the heap cannot grow without it.
    bool essential = false;
  };

  /// From now on the binder follows the heap, which `members` (sorted) do together.
  Binder(Backing& backing, bootstrap::Members members, Target target);
  ~Binder();
  Binder(const Binder&) = delete;
  Binder& operator=(const Binder&) = delete;

  /// Binds the chunks that the heap has already.
  void catch_up();
  void bind(const Chunk& chunk, uint64_t offset, uint64_t bytes);
  /// Does nothing if no binding starts at `offset`.
  void unbind(uint64_t offset);

  /// The span offset below which all members have bound the heap.
  [[nodiscard]] uint64_t heap_end() const;

 private:
  friend Backing;

  Backing& backing_;
  Target target_;
  std::string name_;
  size_t id_;  ///< the same on its members, and no other binder's
  uint64_t limit_ = UINT64_MAX;
  std::map<uint64_t, uint64_t> bound_;  ///< offset to bytes
};

class Backing {
 public:
  Backing(const Gpu& gpu, const Survey& survey) : gpu_(gpu), survey_(survey) {}

  /// The span offset at which the last chunk ends.
  [[nodiscard]] uint64_t end() const;
  /// The lowest span offset with no chunk in the next `bytes`.
  [[nodiscard]] uint64_t first_gap(uint64_t bytes) const;
  /// Whether chunks cover all of a range.
  [[nodiscard]] bool covers(uint64_t offset, uint64_t bytes) const;

  /// Collective over the world. Binds a chunk everywhere, keeps it, and tells the device. Throws SharedError.
  void commit(const Party& world, Chunk chunk);
  /// Collective over the world, once nobody uses the chunk.
  void remove(const Party& world, uint64_t offset);

  /// Runs whenever the ends change, to pass them on to the device.
  std::function<void()> on_change;

 private:
  friend Binder;

  void bind_everywhere(const Party& world, const Chunk& chunk);
  void drop(uint64_t offset);
  void publish() const;

  const Gpu& gpu_;
  const Survey& survey_;
  std::map<uint64_t, Chunk> chunks_;
  std::list<Binder*> binders_;
};

}  // namespace heddle::runtime
