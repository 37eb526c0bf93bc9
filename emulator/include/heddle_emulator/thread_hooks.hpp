// What the instruction wrappers call in place of PTX that concerns the running thread.
#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
namespace heddle::emulator {

bool in_kernel();
/// A poll found nothing: lets other threads, blocks and PEs run.
void yield();
/// `bar.sync id, threads`.
void named_barrier(int id, int threads);
/// `%gridid`.
uint64_t launch_id();
uint64_t nanoseconds();
/// A failed device assert: ends the kernel and leaves cudaErrorAssert behind.
[[noreturn]] void assert_fail(const char* message, const char* file, unsigned line, const char* function);

}  // namespace heddle::emulator
#pragma GCC visibility pop
