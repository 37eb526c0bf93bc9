// The symmetric heap. It grows on demand and never moves.
#pragma once

#include "runtime/memory/allocator.hpp"
#include "runtime/memory/heap_memory.hpp"

namespace heddle::runtime {

/// Every call is collective over the world and a barrier, which goes over the control plane and waits for
/// the private stream only. `call` describes the call with its arguments; PEs that differ in it end the job.
class Heap {
 public:
  static constexpr uint64_t kDefaultAlignment = 512;

  /// `quiet` completes the puts that the network still has on their way.
  Heap(Job& job, const Gpu& gpu, const JobLayout& layout, const AddressSpace& address_space,
       HeapMemory& heap_memory, std::function<void()> quiet)
      : job_(job),
        gpu_(gpu),
        layout_(layout),
        address_space_(address_space),
        heap_memory_(heap_memory),
        quiet_(std::move(quiet)) {}

  enum class Contents : uint8_t { any, zeroes };
  /// `bytes` is not 0. If any PE lacks the memory, all throw SharedError and the heap stays as it was.
  void* allocate(const std::string& call, uint64_t bytes, uint64_t alignment, Contents contents);
  void* reallocate(void* block, uint64_t bytes);
  void free(void* block);

  /// Maps the caller's own VMM allocation into the heap, and gives its address there. That is `preferred`
  /// if all PEs prefer the same place, and it starts a stretch of the heap that holds nothing.
  void* register_buffer(void* buffer, uint64_t bytes, const void* preferred = nullptr);
  void unregister_buffer(void* address, uint64_t bytes);

 private:
  HostCollective enter(std::string call);
  [[nodiscard]] uint64_t offset_of(const void* address) const;
  [[nodiscard]] Allocator::Range block_at(const void* address) const;
  uint64_t place(const HostCollective& world, uint64_t bytes, uint64_t alignment);
  void grow(const HostCollective& world, uint64_t least);
  void check_limit(const HostCollective& world, uint64_t offset, uint64_t bytes) const;
  [[nodiscard]] Handle retain(void* buffer, uint64_t bytes) const;

  Job& job_;
  const Gpu& gpu_;
  const JobLayout& layout_;
  const AddressSpace& address_space_;
  HeapMemory& heap_memory_;
  std::function<void()> quiet_;
  Allocator allocator_;                      ///< of span offsets
  std::map<uint64_t, uint64_t> registered_;  ///< span offset to bytes
};

}  // namespace heddle::runtime
