#include "runtime/memory/heap.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/quantities.hpp"
#include "runtime/cuda/driver.hpp"

namespace heddle::runtime {

HostCollective Heap::enter(std::string call) {
  quiet_();
  gpu_.synchronize();
  HostCollective world = job_.world(std::move(call));
  world.barrier();
  return world;
}

uint64_t Heap::offset_of(const void* address) const {
  return as_address(address) - as_address(address_space_.local());
}

Allocator::Range Heap::block_at(const void* address) const {
  const uint64_t offset = offset_of(address);
  const auto block = allocator_.block_around(offset);
  if (block && block->offset == offset) return *block;

  std::string fault =
      "starts no live block: it was freed already (a double free), or never allocated. Free "
      "each block once.";
  if (block) {
    fault = fmt::format("lies {} bytes inside a block. Pass the address that the allocation returned.",
                        offset - block->offset);
  } else if (registered_.contains(offset)) {
    fault = "is a registered buffer. Release it with nvshmemx_buffer_unregister_symmetric.";
  } else if (!heap_memory_.covers(offset, 1)) {
    fault = "is outside the symmetric heap. Pass an address from nvshmem_malloc, calloc, align or realloc.";
  }
  throw Error(Status::invalid_value, fmt::format("{} {}", address, fault));
}

void Heap::check_limit(const HostCollective& world, uint64_t offset, uint64_t bytes) const {
  if (bytes <= layout_.heap_offset + layout_.heap_limit - offset) return;
  world.fail(
      Status::out_of_memory,
      fmt::format("the heap has {} and cannot grow by {} bytes within its limit of {}. Allocate less{}.",
                  format_size(heap_memory_.end() - layout_.heap_offset), bytes,
                  format_size(layout_.heap_limit),
                  job_.settings().heap_limit != 0 ? ", or raise HEDDLE_HEAP_LIMIT" : ""));
}

void Heap::grow(const HostCollective& world, uint64_t least) {
  const uint64_t offset = heap_memory_.end();
  check_limit(world, offset, least);
  const uint64_t room = layout_.heap_offset + layout_.heap_limit - offset;
  const uint64_t needed = round_up(least, layout_.granularity);
  const uint64_t wanted =
      std::min(room, round_up(least, round_up(job_.settings().heap_step, layout_.granularity)));
  const auto grow_by = [&](uint64_t bytes) {
    heap_memory_.commit(world, address_space_.add(world, offset, bytes));
    allocator_.add({offset, bytes});
  };
  try {
    grow_by(wanted);
  } catch (const SharedError& error) {
    if (error.status() != Status::out_of_memory || wanted == needed) throw;
    grow_by(needed);
  }
}

uint64_t Heap::place(const HostCollective& world, uint64_t bytes, uint64_t alignment) {
  if (bytes > layout_.heap_limit)
    check_limit(world, heap_memory_.end(), bytes);  // before any sum can overflow
  bytes = round_up(bytes, kDefaultAlignment);
  if (const auto offset = allocator_.allocate(bytes, alignment)) return *offset;
  const uint64_t start = round_up(heap_memory_.end() - allocator_.free_before(heap_memory_.end()), alignment);
  grow(world, start + bytes - heap_memory_.end());
  return allocator_.allocate(bytes, alignment).value();
}

void* Heap::allocate(const std::string& call, uint64_t bytes, uint64_t alignment, Contents contents) {
  if (!std::has_single_bit(alignment) || alignment > kSpanAlignment) {
    throw Error(Status::invalid_value, fmt::format("the alignment is {}. It must be a power of two up to {}.",
                                                   alignment, format_size(kSpanAlignment)));
  }
  const HostCollective world = enter(call);
  const uint64_t offset = place(world, bytes, std::max(alignment, kDefaultAlignment));
  if (contents == Contents::zeroes) {
    try {
      // A peer may write here as soon as it returns, so the zeroes land before that.
      world.together([&] {
        gpu_.zero(address_space_.local() + offset, bytes);
        gpu_.synchronize();
      });
    } catch (const SharedError&) {
      allocator_.release(offset);
      throw;
    }
  }
  return address_space_.local() + offset;
}

void* Heap::reallocate(void* block, uint64_t bytes) {
  const Allocator::Range old = block_at(block);
  const HostCollective world =
      enter(fmt::format("nvshmem_realloc(heap + {}, {})", old.offset - layout_.heap_offset, bytes));
  if (bytes <= layout_.heap_limit && allocator_.resize(old.offset, round_up(bytes, kDefaultAlignment)))
    return block;

  const uint64_t offset = place(world, bytes, kDefaultAlignment);
  try {
    world.together([&] { gpu_.copy(address_space_.local() + offset, block, old.bytes); });
  } catch (const SharedError&) {
    allocator_.release(offset);
    throw;
  }
  allocator_.release(old.offset);
  return address_space_.local() + offset;
}

void Heap::free(void* block) {
  const uint64_t offset = block_at(block).offset;
  enter(fmt::format("nvshmem_free(heap + {})", offset - layout_.heap_offset));
  allocator_.release(offset);
}

Handle Heap::retain(void* buffer, uint64_t bytes) const {
  const auto refuse = [&](const std::string& why) {
    return Error(Status::invalid_value,
                 fmt::format("cannot register {} bytes at {}: {}", bytes, buffer, why));
  };
  if (offset_of(buffer) < layout_.span_bytes) throw refuse("it is in the heap already. Use it as it is.");
  CUmemGenericAllocationHandle raw{};
  if (driver().MemRetainAllocationHandle(&raw, buffer) != CUDA_SUCCESS) {
    throw refuse("it is not mapped VMM memory. Make it with cuMemCreate and cuMemMap.");
  }
  Handle handle(raw);

  CUdeviceptr start{};
  size_t length = 0;
  HEDDLE_CU(MemGetAddressRange, &start, &length, as_address(buffer));
  if (start != as_address(buffer) || length != bytes) {
    throw refuse(
        fmt::format("its allocation is {} bytes at {:#x}. Register one whole allocation.", length, start));
  }
  CUmemAllocationProp properties{};
  HEDDLE_CU(MemGetAllocationPropertiesFromHandle, &properties, raw);
  if (properties.location.type != CU_MEM_LOCATION_TYPE_DEVICE || properties.location.id != gpu_.device()) {
    throw refuse(fmt::format("it is not on this PE's GPU. Create it on device {}.", gpu_.device()));
  }
  if ((properties.requestedHandleTypes & address_space_.handle_type()) != address_space_.handle_type()) {
    throw refuse(address_space_.handle_type() == CU_MEM_HANDLE_TYPE_FABRIC
                     ? "it cannot be shared. Create it with CU_MEM_HANDLE_TYPE_FABRIC, or set "
                       "HEDDLE_FABRIC_HANDLES=off."
                     : "it cannot be shared. Create it with CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR.");
  }
  return handle;
}

void* Heap::register_buffer(void* buffer, uint64_t bytes, const void* preferred) {
  const HostCollective world = enter(fmt::format("nvshmemx_buffer_register_symmetric({} bytes)", bytes));
  if (bytes == 0 || bytes % layout_.granularity != 0) {
    world.fail(Status::invalid_value, fmt::format("the size is {}. It must be a positive multiple of {}.",
                                                  bytes, format_size(layout_.granularity)));
  }
  const auto wishes = world.gather<uint64_t>([&] { return offset_of(preferred); });
  const uint64_t wish = wishes[0];
  // Not beyond the end, since kernels take all that lies below it for mapped.
  const bool granted = std::ranges::count(wishes, wish) == world.size() && wish >= layout_.heap_offset &&
                       wish <= heap_memory_.end() && wish % layout_.granularity == 0 &&
                       heap_memory_.first_gap(bytes, wish) == wish;
  const uint64_t offset = granted ? wish : heap_memory_.first_gap(bytes, layout_.heap_offset);
  check_limit(world, offset, bytes);
  heap_memory_.commit(world, address_space_.add(world, offset, bytes, [&] { return retain(buffer, bytes); }));
  registered_.emplace(offset, bytes);
  return address_space_.local() + offset;
}

void Heap::unregister_buffer(void* address, uint64_t bytes) {
  const uint64_t offset = offset_of(address);
  const HostCollective world = enter("nvshmemx_buffer_unregister_symmetric()");
  const auto offsets = world.gather<uint64_t>([&] {
    const auto found = registered_.find(offset);
    if (found == registered_.end() || found->second != bytes) {
      throw Error(Status::invalid_value,
                  fmt::format("no buffer of {} bytes is registered at {}. Pass the address that registration "
                              "returned, and the same size.",
                              bytes, address));
    }
    HEDDLE_CU(CtxSynchronize);  // as for cudaFree: no kernel may be using what is about to be unmapped
    quiet_();
    return offset;
  });
  for (int pe = 1; pe < world.size(); ++pe) {
    if (offsets[pe] == offsets[0]) continue;
    world.fail(Status::symmetry,
               fmt::format("PE 0 passes heap + {} but PE {} passes heap + {}. Pass the same buffer.",
                           offsets[0] - layout_.heap_offset, pe, offsets[pe] - layout_.heap_offset));
  }
  registered_.erase(offset);
  heap_memory_.remove(world, offset);
}

}  // namespace heddle::runtime
