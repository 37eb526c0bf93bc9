// The arithmetic of the instructions that reduce in memory or in the switch, and which forms PTX has.
#pragma once

#include <cstddef>
#include <cstdint>
#include <heddle_emulator/memory_hooks.hpp>
#include <heddle_emulator/operands.hpp>
#include <span>

namespace heddle::emulator::machine {

struct Arithmetic {
  Element element;
  Reduction reduction;
  Accumulate accumulate = Accumulate::element;
};

enum class Family : uint8_t {
  multimem_load_reduce,
  multimem_reduce,
  bulk_reduce,
  fabric_reduce,
  pull_reduce
};

size_t size_of(Element element);
/// Faults unless `family` has this form.
void check_form(const char* instruction, Family family, Arithmetic arithmetic);

/// Combines `bytes` from each source, element by element, in the order of `sources`.
void combine(void* result, std::span<const char* const> sources, size_t bytes, Arithmetic arithmetic);
/// `*address = *address OP operand` for the elements in 2, 4 or 8 aligned bytes, indivisibly.
/// Like the hardware's `red`, an f32 add flushes subnormals. Gives the old bits.
uint64_t reduce_in_memory(char* address, uint64_t operand, size_t bytes, Arithmetic arithmetic);
/// The same for an `atom` on one word.
uint64_t update_in_memory(Atomic op, char* address, size_t bytes, uint64_t value, uint64_t expected);

}  // namespace heddle::emulator::machine
