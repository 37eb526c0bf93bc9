// What heddle-emulate turns kernels, launches and dynamic shared memory into.
#pragma once

#include <driver_types.h>
#include <vector_types.h>

#include <cstddef>
#include <type_traits>
#include <utility>

#pragma GCC visibility push(default)
namespace heddle::emulator {

struct Kernel;
/// Calls a kernel's host stub with the arguments that cudaLaunchKernel was given.
using Unpacker = void (*)(const void* stub, void** arguments);
/// Runs one CUDA thread on its own copy of the kernel's closure.
using ThreadBody = void (*)(const void* closure);

/// `label` holds an address inside the stub, which is all that a function can know of itself. Reading it here
/// would let the compiler name a local label from outside the stub, whose copy the linker may discard.
Kernel* register_kernel(void* const* label, Unpacker unpack, int max_threads);
/// `<<<...>>>`: holds for the next stub that this thread calls.
void configure_launch(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t stream = nullptr);
void launch_kernel(Kernel* kernel, const char* name, ThreadBody body, const void* closure, size_t bytes);
void* dynamic_shared_memory();
[[gnu::error("the emulator does not support inline PTX; guard it with #ifndef HEDDLE_EMULATOR")]] void
inline_ptx();

}  // namespace heddle::emulator
#pragma GCC visibility pop

namespace heddle::emulator {

template <class Signature>
struct Stub;

template <class... Parameters>
struct Stub<void(Parameters...)> {
  template <size_t... Index>
  static void call(const void* stub, [[maybe_unused]] void** arguments, std::index_sequence<Index...>) {
    reinterpret_cast<void (*)(Parameters...)>(const_cast<void*>(stub))(
        *static_cast<std::remove_reference_t<Parameters>*>(arguments[Index])...);
  }
  static void unpack(const void* stub, void** arguments) {
    call(stub, arguments, std::index_sequence_for<Parameters...>{});
  }
};

/// Initialised at load time, so that a kernel can be launched by its address alone.
template <void* const* Label, class Signature, int MaxThreads>
inline Kernel* const registered = register_kernel(Label, Stub<Signature>::unpack, MaxThreads);

constexpr int max_threads(long long threads = 1024, long long /*blocks*/ = 0, long long /*cluster*/ = 0) {
  return static_cast<int>(threads);
}

/// Arguments are copied bit by bit and never destroyed, as on a GPU.
template <class Closure>
void run_thread(const void* closure) {
  alignas(Closure) unsigned char copy[sizeof(Closure)];
  __builtin_memcpy(copy, closure, sizeof(Closure));
  (*reinterpret_cast<Closure*>(copy))();
}

template <void* const* Label, class Signature, int MaxThreads, class Closure>
void launch(const char* name, const Closure& closure) {
  Kernel* kernel = registered<Label, Signature, MaxThreads>;
  // Still null if a static constructor launches it.
  if (kernel == nullptr) kernel = register_kernel(Label, Stub<Signature>::unpack, MaxThreads);
  launch_kernel(kernel, name, run_thread<Closure>, &closure, sizeof(Closure));
}

/// Initialises the reference that `extern __shared__ T name[]` becomes.
struct DynamicShared {
  template <class Array>
  operator Array&() const {
    return *static_cast<Array*>(dynamic_shared_memory());
  }
};

}  // namespace heddle::emulator
