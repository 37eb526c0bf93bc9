// How an instruction that breaks a rule ends its kernel.
#pragma once

#include <cstdint>

#include "emulator/execution.hpp"
#include "emulator/machine/words.hpp"

namespace heddle::emulator::machine {

/// The CUDA error that the kernel leaves behind.
enum class Trap : uint16_t { address = 700, instruction = 715, misaligned = 716 };

template <class... Parts>
[[noreturn, gnu::noinline, gnu::cold]] void refuse(Trap trap, const char* instruction, Parts... cause) {
  fault(static_cast<int>(trap), words(instruction, ": ", cause...));
}

template <class... Parts>
[[gnu::always_inline]] inline void check(bool rule, Trap trap, const char* instruction, Parts... cause) {
  if (!rule) refuse(trap, instruction, cause...);
}

/// `alignment` is a power of two.
inline void check_aligned(const char* instruction, const void* address, size_t alignment) {
  check((reinterpret_cast<uintptr_t>(address) & (alignment - 1)) == 0, Trap::misaligned, instruction,
        "misaligned address ", address, ", which must be a multiple of ", alignment);
}

}  // namespace heddle::emulator::machine
