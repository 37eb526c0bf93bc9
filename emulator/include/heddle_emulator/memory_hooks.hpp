// What the instruction wrappers call in place of PTX loads, stores, atomics and fences.
#pragma once

#include <cstddef>
#include <cstdint>

namespace heddle::emulator {

enum class Order : uint8_t { weak, relaxed, acquire, release };
enum class Fence : uint8_t { acquire, release, acq_rel, alias };
enum class Atomic : uint8_t { add, bit_and, bit_or, bit_xor, exchange, compare_exchange, float_add };

/// `bytes` is 1, 2, 4, 8 or 16 and the address is aligned to it. Sixteen bytes are two independent halves.
void load(void* value, const void* address, size_t bytes, Order order);
void store(void* address, const void* value, size_t bytes, Order order);
/// A relaxed read-modify-write of 2, 4 or 8 bytes at system scope. Returns the old value.
uint64_t atomic(Atomic op, void* address, size_t bytes, uint64_t value, uint64_t expected);
void fence(Fence kind);
/// The strong loads since the last call, if any, were one poll, which has found all that it awaited.
void end_poll();

}  // namespace heddle::emulator
