// The running thread: where it is, how it meets others, how it waits and how it ends.
#pragma once

#include <heddle/instructions/config.cuh>

#ifdef HEDDLE_EMULATOR
#include <heddle_emulator/memory_hooks.hpp>
#include <heddle_emulator/thread_hooks.hpp>
#elif !defined(__CUDACC_RTC__)
// Declared here because <assert.h> hides it under NDEBUG.
extern "C" __device__ void __assertfail(const char* message, const char* file, unsigned line,
                                        const char* function, size_t char_size);
#endif

namespace heddle::instr {

/// `value`, which the compiler must take as new. What a cold path derives from it is then not computed ahead,
/// to sit in registers all through the hot one.
HEDDLE_DEVICE uint32_t opaque(uint32_t value) {
  asm volatile("" : "+r"(value));
  return value;
}

HEDDLE_DEVICE uint64_t opaque_64(uint64_t value) {
#ifndef HEDDLE_EMULATOR
  asm volatile("" : "+l"(value));
#endif
  return value;
}

/// The same for an address in constant memory.
template <class T>
HEDDLE_DEVICE const T* opaque_constant(const T* variable) {
#ifdef HEDDLE_EMULATOR
  return variable;
#else
  const void* const address = __cvta_constant_to_generic(opaque_64(__cvta_generic_to_constant(variable)));
  return static_cast<const T*>(__builtin_assume_aligned(address, alignof(T)));
#endif
}

/// `address`, with `steps` added to its upper half, which wraps. Written as a 64-bit sum, it would take two
/// instructions.
template <class T>
HEDDLE_DEVICE T* add_to_upper_half(T* address, uint32_t steps) {
#ifdef HEDDLE_EMULATOR
  return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(address) + (uint64_t{steps} << 32));
#else
  asm("{ .reg .b32 low, high; mov.b64 {low, high}, %0; add.u32 high, high, %1; mov.b64 %0, {low, high}; }"
      : "+l"(address)
      : "r"(steps));
  return address;
#endif
}

HEDDLE_DEVICE uint32_t thread_in_block() {
  return opaque(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z));
}
/// In one piece. Else the compiler folds the last product into each use, and holds its factors in registers.
HEDDLE_DEVICE uint32_t threads_in_block() {
#ifdef HEDDLE_EMULATOR
  return blockDim.x * blockDim.y * blockDim.z;
#else
  uint32_t threads;
  asm("{ .reg .u32 x, y, z; mov.u32 x, %%ntid.x; mov.u32 y, %%ntid.y; mov.u32 z, %%ntid.z;"
      "  mul.lo.u32 x, x, y; mul.lo.u32 %0, x, z; }"
      : "=r"(threads));
  return threads;
#endif
}
HEDDLE_DEVICE uint32_t block_in_grid() {
  return blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
}
HEDDLE_DEVICE uint32_t blocks_in_grid() { return gridDim.x * gridDim.y * gridDim.z; }

/// The index of the highest bit of `word`, which has one.
HEDDLE_DEVICE uint32_t top_bit(uint32_t word) { return 31 - __clz(static_cast<int>(word)); }

HEDDLE_DEVICE void sync_block() { __syncthreads(); }
/// Also tells whether `holds` in every thread.
HEDDLE_DEVICE bool sync_block_and(bool holds) { return __syncthreads_and(holds ? 1 : 0) != 0; }
HEDDLE_DEVICE void sync_warp(uint32_t lanes) { __syncwarp(lanes); }
/// Keeps the compiler from moving accesses across; emits nothing.
HEDDLE_DEVICE void sync_thread() { asm volatile("" ::: "memory"); }

#ifdef HEDDLE_EMULATOR

/// True after one failed poll in so many, which then takes the wait's slow path.
HEDDLE_DEVICE bool check_is_due() {
  static thread_local uint32_t random = 1;  // a count could pass over the same fiber every time
  random = random * 1664525U + 1013904223U;
  return random >> 28 == 0;
}
HEDDLE_DEVICE bool rare_check_is_due() { return check_is_due(); }

HEDDLE_DEVICE uint32_t lane() { return thread_in_block() % 32; }
inline bool in_kernel() { return emulator::in_kernel(); }
HEDDLE_DEVICE void sync_named(uint32_t id, uint32_t threads) {
  emulator::named_barrier(static_cast<int>(id), static_cast<int>(threads));
}
HEDDLE_DEVICE uint32_t bit(int index) { return static_cast<uint32_t>(index) < 32 ? 1U << index : 0; }
HEDDLE_DEVICE void pause() { emulator::yield(); }
HEDDLE_DEVICE void await_earlier_kernels() {}
HEDDLE_DEVICE void admit_next_kernel() {}
HEDDLE_DEVICE bool in_all_lanes(bool holds) {
  if (holds) emulator::end_poll();  // only waits ask
  return holds;
}
template <class T>
HEDDLE_DEVICE T* as_base(T* address) {
  return address;
}
HEDDLE_DEVICE void leave_warp_to(bool /*chosen*/) {}
[[noreturn]] HEDDLE_DEVICE void end_thread() { emulator::assert_fail("a thread exited", "heddle", 0, ""); }
HEDDLE_DEVICE void exit_if(bool wanted) {
  if (wanted) end_thread();
}
HEDDLE_DEVICE uint32_t only_after(uint32_t /*word*/, uint32_t number) { return number; }
HEDDLE_DEVICE uint64_t launch_id() { return emulator::launch_id(); }
HEDDLE_DEVICE uint64_t nanoseconds() { return emulator::nanoseconds(); }
[[noreturn]] HEDDLE_DEVICE void end_kernel(const char* message) {
  emulator::assert_fail(message, "heddle", 0, "");
}

#else

HEDDLE_DEVICE uint32_t cycles() {
  uint32_t count;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(count));
  return count;
}
/// For a microsecond in every millisecond. The clock, unlike a count of polls, takes no register.
HEDDLE_DEVICE bool check_is_due() { return (cycles() & 0x1ff800U) == 0; }
/// For two in every 16.
HEDDLE_DEVICE bool rare_check_is_due() { return (cycles() & 0x1fff000U) == 0; }

HEDDLE_DEVICE uint32_t lane() {
  uint32_t number;
  asm volatile("mov.u32 %0, %%laneid;" : "=r"(number));
  return number;
}

__host__ __device__ constexpr bool in_kernel() {
#ifdef __CUDA_ARCH__
  return true;
#else
  return false;
#endif
}
HEDDLE_DEVICE void sync_named(uint32_t id, uint32_t threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}
/// Starts a kernel that may have been launched early: waits until the work before it in its stream is
/// complete and visible.
HEDDLE_DEVICE void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
/// Once all blocks have done this, the next such kernel may be launched.
HEDDLE_DEVICE void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}
/// `number`, which lies below 2^31, made to depend on `word`. Unlike `opaque`, this binds ptxas too.
HEDDLE_DEVICE uint32_t only_after(uint32_t word, uint32_t number) {
  asm("min.u32 %0, %0, %1;" : "+r"(number) : "r"(word | 0x80000000U));
  return number;
}
/// Zero unless `index` lies from 0 to 31.
HEDDLE_DEVICE uint32_t bit(int index) {
  uint32_t word;
  asm("shl.b32 %0, 1, %1;" : "=r"(word) : "r"(index));
  return word;
}
/// Of the lanes that run along with the caller.
HEDDLE_DEVICE bool in_all_lanes(bool holds) { return __all_sync(__activemask(), holds) != 0; }
/// `address`, kept whole, so that what lies at constant offsets from it needs no arithmetic.
template <class T>
HEDDLE_DEVICE T* as_base(T* address) {
  asm volatile("" : "+l"(address));
  return address;
}
/// Follows every failed poll. A GPU needs nothing here: the poll's own latency paces it.
HEDDLE_DEVICE void pause() {}
HEDDLE_DEVICE uint64_t nanoseconds() {
  uint64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}
/// Tells this launch from the others of its context.
HEDDLE_DEVICE uint64_t launch_id() {
  uint64_t id;
  asm("mov.u64 %0, %%gridid;" : "=l"(id));
  return id;
}
/// Ends the lanes that run along with a chosen one. They would stay together, and each print its assert.
HEDDLE_DEVICE void leave_warp_to(bool chosen) {
  if (__any_sync(__activemask(), chosen) && !chosen) asm volatile("exit;");
}
[[noreturn]] HEDDLE_DEVICE void end_thread() {
  asm volatile("exit;");
  __builtin_unreachable();
}
/// Without a branch, which would keep the lanes of a loop around it from meeting again.
HEDDLE_DEVICE void exit_if(bool wanted) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p exit; }" ::"r"(uint32_t{wanted}));
}
/// By assert wherever a call is allowed: under MPS a trap takes down every client of the GPU.
[[noreturn]] HEDDLE_DEVICE void end_kernel([[maybe_unused]] const char* message) {
  if constexpr (kMayCall) {
    __assertfail(message, "heddle", 0, "", sizeof(char));
  } else {
    asm volatile("trap;");
  }
  __builtin_unreachable();
}

#endif

}  // namespace heddle::instr
