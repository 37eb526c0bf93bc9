// The sanitizers' hooks. They are weak, so a sanitized program works with an emulator built without them.
#pragma once

#include <cstddef>

extern "C" {
[[gnu::weak]] void __asan_poison_memory_region(const volatile void* address, size_t bytes);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* address, size_t bytes);
[[gnu::weak]] void __lsan_ignore_object(const void* address);
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* next_stack, size_t bytes);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** last_stack, size_t* bytes);
}

namespace heddle::emulator {

inline bool sanitized() { return &__asan_poison_memory_region != nullptr; }

}  // namespace heddle::emulator
