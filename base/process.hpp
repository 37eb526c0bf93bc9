// What Heddle takes of the program's process: threads and open files.
#pragma once

#include <functional>
#include <thread>

namespace heddle {

/// Starts a thread that takes none of the program's signals.
std::thread start_service_thread(const char* name, std::function<void()> body);

/// Raises the soft limit on open files, as far as the hard one allows, to leave room for `count` more.
void reserve_descriptors(int count);

}  // namespace heddle
