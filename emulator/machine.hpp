// What the machine model (machine/) offers the execution half. Beyond this, cudart/ asks the driver API
// about devices: cuInit, cuDeviceGetCount, cuDeviceGetAttribute, cuDeviceGetName, cuDeviceGetUuid,
// cuDeviceTotalMem, cuDeviceGetPCIBusId, cuDeviceCanAccessPeer, cuMemGetInfo and cuGetProcAddress.
#pragma once

#include <cstddef>
#include <span>

namespace heddle::emulator::machine {

/// The device of the calling thread's context, or -1 if it has none.
int current_device();
/// Makes the primary context of `device`, which is valid, active and current.
void use_device(int device);
/// Destroys that context, until `use_device` makes another under the same handle.
void reset_device(int device);
/// Whether the calling thread's context has CU_CTX_SYNC_MEMOPS.
bool synchronizes_memory_calls();
/// The device whose virtual memory mapping holds `address`, or -1.
int device_of_mapping(const void* address);
/// memset, except that zeroing mapped memory takes none of the host's.
void fill(void* address, int value, size_t bytes);

// All of the following run on the block's OS thread.

void on_block_begin(int threads);
/// Every thread has returned, or the kernel has `failed`. Nothing may stay held back.
void on_block_end(bool failed);
/// Between two passes over the block's threads, outside any of them. `idle`: the block only polled.
void on_pass(bool idle);
/// A barrier or a warp function has let these threads go on.
void on_threads_met(std::span<const int> threads);
/// The running thread called __threadfence() or __threadfence_system().
void on_thread_fence();
/// The running thread is about to apply atomicAdd or one of its kin to `address`.
void on_user_atomic(const void* address);

}  // namespace heddle::emulator::machine
