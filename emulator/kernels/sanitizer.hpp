// The sanitizers' hooks. They are weak, so a sanitized program works with an emulator built without them.
#pragma once

#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>

#pragma weak __asan_poison_memory_region
#pragma weak __asan_unpoison_memory_region
#pragma weak __lsan_ignore_object
#pragma weak __sanitizer_finish_switch_fiber
#pragma weak __sanitizer_start_switch_fiber

namespace heddle::emulator {

inline bool sanitized() { return &__asan_poison_memory_region != nullptr; }

}  // namespace heddle::emulator
