// Static shared memory is the program's thread-local storage. Dynamic shared memory is a buffer per OS
// thread.
#pragma once

#include <cstddef>

namespace heddle::emulator {

/// Fills the first `bytes` with garbage. AddressSanitizer reports an access to the rest.
void prepare_dynamic_shared_memory(size_t bytes);

}  // namespace heddle::emulator
