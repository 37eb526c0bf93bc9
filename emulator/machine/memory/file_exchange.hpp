// Hands a process's memory file to others of the same user, over an abstract Unix socket named by the
// file's id. That leaves nothing on disk and needs neither /dev/shm nor the right to trace.
#pragma once

#include <cstdint>

namespace heddle::emulator::machine {

/// Starts a thread that serves `descriptor` until the process ends.
void serve_file(uint64_t id, int descriptor);
/// A new descriptor for the file, or -1.
int fetch_file(uint64_t id);

}  // namespace heddle::emulator::machine
