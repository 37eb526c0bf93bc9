// atomicAdd and its kin. They are templates so that a program's own overloads, kept for old GPUs, still win.
#pragma once

#include <type_traits>

namespace heddle::emulator {

[[gnu::visibility("default")]] void before_atomic(const void* address, unsigned bytes);

/// Keeps a parameter out of template argument deduction.
template <class T>
using Operand = std::enable_if_t<true, T>;

template <class T, class Update>
T atomic_update(T* address, Update update) {
  static_assert(sizeof(T) == 2 || sizeof(T) == 4 || sizeof(T) == 8,
                "the emulator's atomics take 2, 4 or 8 bytes");
  using Bits = std::conditional_t<sizeof(T) == 2, unsigned short,
                                  std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>>;
  before_atomic(address, sizeof(T));
  auto* word = reinterpret_cast<Bits*>(address);
  Bits seen = __atomic_load_n(word, __ATOMIC_RELAXED);
  Bits wanted;
  T old;
  do {
    __builtin_memcpy(static_cast<void*>(&old), &seen, sizeof(T));
    const T updated = update(old);
    __builtin_memcpy(&wanted, &updated, sizeof(T));
  } while (!__atomic_compare_exchange_n(word, &seen, wanted, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
  return old;
}

template <class T>
T wrapping_sum(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    __builtin_add_overflow(a, b, &a);
    return a;
  } else {
    return a + b;
  }
}

template <class T>
T wrapping_difference(T a, T b) {
  __builtin_sub_overflow(a, b, &a);
  return a;
}

}  // namespace heddle::emulator

#define HEDDLE_ATOMIC(name, expression)                                                                  \
  template <class T>                                                                                     \
  T name(T* address, heddle::emulator::Operand<T> value) {                                               \
    return heddle::emulator::atomic_update(address, [=]([[maybe_unused]] T old) { return expression; }); \
  }
#define HEDDLE_ATOMICS(scope)                                                                              \
  HEDDLE_ATOMIC(atomicAdd##scope, heddle::emulator::wrapping_sum(old, value))                              \
  HEDDLE_ATOMIC(atomicSub##scope, heddle::emulator::wrapping_difference(old, value))                       \
  HEDDLE_ATOMIC(atomicExch##scope, value)                                                                  \
  HEDDLE_ATOMIC(atomicMin##scope, (value < old ? value : old))                                             \
  HEDDLE_ATOMIC(atomicMax##scope, (old < value ? value : old))                                             \
  HEDDLE_ATOMIC(atomicInc##scope, (old >= value ? 0 : old + 1))                                            \
  HEDDLE_ATOMIC(atomicDec##scope, (old == 0 || old > value ? value : old - 1))                             \
  HEDDLE_ATOMIC(atomicAnd##scope, (old & value))                                                           \
  HEDDLE_ATOMIC(atomicOr##scope, (old | value))                                                            \
  HEDDLE_ATOMIC(atomicXor##scope, (old ^ value))                                                           \
  template <class T>                                                                                       \
  T atomicCAS##scope(T* address, heddle::emulator::Operand<T> expected,                                    \
                     heddle::emulator::Operand<T> value) {                                                 \
    return heddle::emulator::atomic_update(address, [=](T old) { return old == expected ? value : old; }); \
  }
HEDDLE_ATOMICS()
HEDDLE_ATOMICS(_block)
HEDDLE_ATOMICS(_system)
#undef HEDDLE_ATOMICS
#undef HEDDLE_ATOMIC
