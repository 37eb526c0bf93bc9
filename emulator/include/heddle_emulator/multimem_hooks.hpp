// What the instruction wrappers call in place of `multimem.*`.
// Each refuses, by name, a form that PTX lacks and an address that is ordinary, unbound or misaligned.
#pragma once

#include <cstddef>
#include <heddle_emulator/memory_hooks.hpp>
#include <heddle_emulator/operands.hpp>

namespace heddle::emulator {

/// `multimem.ld_reduce` of `bytes` (4, 8 or 16) in all. Replicas are combined in a seeded order.
void multimem_load_reduce(void* value, const void* address, size_t bytes, Element element,
                          Reduction reduction, Accumulate accumulate, Order order);
/// `multimem.st`. Replicas change one by one, and only a single element of up to 8 bytes is indivisible.
void multimem_store(void* address, const void* value, size_t bytes, Element element, Order order);
/// `multimem.red`, relaxed or release.
void multimem_reduce(void* address, const void* value, size_t bytes, Element element, Reduction reduction,
                     Order order);

}  // namespace heddle::emulator
