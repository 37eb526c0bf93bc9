// What the execution half (kernels/, cudart/) offers the machine model (machine/).
// A resident block has an OS thread to itself, so `thread_local` is per block, and a vector in it
// indexed by `thread_index()` is per CUDA thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace heddle::emulator {

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxThreadsPerBlock = 1024;
inline constexpr int kMaxThreadsPerMultiprocessor = 1024;
inline constexpr int kMaxBlocksPerMultiprocessor = 32;
inline constexpr size_t kSharedBytesPerBlock = size_t{48} << 10;
inline constexpr size_t kSharedBytesPerBlockOptIn = size_t{227} << 10;
inline constexpr size_t kSharedBytesPerMultiprocessor = size_t{228} << 10;

/// HEDDLE_EMULATE_SMS.
int multiprocessors();
/// This process's rank as its launcher's environment gives it, or 0.
int launcher_rank();

/// How many device, managed and pinned allocations have not been freed.
size_t live_allocations();

/// The running CUDA thread's linear index in its block. Only in a kernel.
int thread_index();
/// Whether `address` is in the running block's static or dynamic shared memory.
bool is_shared(const void* address);
/// The running block did something that others may wait for, so it is not idle and must not sleep.
void note_progress();

/// A stream of numbers that depends on HEDDLE_EMULATE_SEED, the PE, the launch and the block.
uint64_t random_bits();
/// The whole number in the environment variable `name`. Ends the process if it is malformed or out of range.
uint64_t number_setting(const char* name, uint64_t fallback, uint64_t lowest, uint64_t highest);

/// Prints "heddle emulator: <message>" and ends the process.
[[noreturn]] void fatal(const std::string& message);
/// What the hardware would fault on. In a CUDA thread: prints the message with the kernel, block and thread,
/// ends all kernels and leaves the cudaError_t `error` behind. Elsewhere it is `fatal`.
[[noreturn]] void fault(int error, const std::string& message);

}  // namespace heddle::emulator
