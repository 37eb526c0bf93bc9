// Driver calls that the CUDA runtime API has too. Its streams, events and error codes are the driver's.
#include <cuda_runtime_api.h>

#include "emulator/machine.hpp"
#include "emulator/machine/driver/call.hpp"
#include "emulator/machine/driver/handles.hpp"
#include "emulator/machine/memory/address_space.hpp"

namespace heddle::emulator::machine {
namespace {

std::array<std::atomic<unsigned>, kMaxDevices> context_flags;

/// Unlike the runtime, the driver picks no device by itself, and leaves no "last error" behind.
template <class Body>
CUresult forward(const char* name, Body body) {
  return unlocked_call({name}, [&] {
    fail_unless(current_device() >= 0, CUDA_ERROR_INVALID_CONTEXT);
    const cudaError_t earlier = cudaPeekAtLastError();
    const cudaError_t status = body();
    if (earlier == cudaSuccess) (void)cudaGetLastError();
    fail_unless(status == cudaSuccess, static_cast<CUresult>(status));
  });
}

/// A real wait fails only when its work is dead, so an injected failure must not leave that work running.
template <class Body>
CUresult synchronize(const char* name, Body body) {
  const CUresult status = forward(name, body);
  if (status != CUDA_SUCCESS && current_device() >= 0) (void)body();
  return status;
}

CUresult copy(const char* name, void* to, const void* from, size_t bytes) {
  return forward(name, [&] { return cudaMemcpy(to, from, bytes, cudaMemcpyDefault); });
}

CUresult copy(const char* name, void* to, const void* from, size_t bytes, CUstream stream) {
  return forward(name, [&] { return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream); });
}

template <class Word>
CUresult write_value(const char* name, CUdeviceptr to, Word value, CUstream stream) {
  return forward(name, [&] {
    require(to % sizeof value == 0, "the address is not aligned to the value");
    return cudaMemcpyAsync(pointer(to), &value, sizeof value, cudaMemcpyHostToDevice, stream);
  });
}

/// The byte that `word` repeats.
int byte_of(unsigned word) {
  if (word != (word & 0xff) * 0x01010101U) {
    throw Failure{CUDA_ERROR_NOT_SUPPORTED, "the emulator sets only words whose four bytes are equal"};
  }
  return static_cast<int>(word & 0xff);
}

CUmemorytype memory_type(cudaMemoryType type) {
  return type == cudaMemoryTypeHost ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

CUresult no_modules(const char* name) {
  return unlocked_call({name}, [] {
    throw Failure{CUDA_ERROR_INVALID_HANDLE,
                  "the emulator loads no modules: its kernels are built by heddle-cc"};
  });
}

}  // namespace

bool synchronizes_memory_calls() {
  return current_device() >= 0 && (context_flags[current_device()] & CU_CTX_SYNC_MEMOPS) != 0;
}

}  // namespace heddle::emulator::machine

using namespace heddle::emulator::machine;

CUresult cuCtxSynchronize() { return synchronize("cuCtxSynchronize", cudaDeviceSynchronize); }

CUresult cuCtxGetFlags(unsigned int* flags) {
  return forward("cuCtxGetFlags", [&] {
    answer(flags, context_flags[current_device()].load());
    return cudaSuccess;
  });
}

CUresult cuCtxSetFlags(unsigned int flags) {
  return forward("cuCtxSetFlags", [&] {
    context_flags[current_device()] = flags;
    return cudaSuccess;
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return unlocked_call({"cuThreadExchangeStreamCaptureMode"}, [&] {
    require(mode != nullptr, "the mode pointer is null");
    auto exchanged = static_cast<cudaStreamCaptureMode>(*mode);
    fail_unless(cudaThreadExchangeStreamCaptureMode(&exchanged) == cudaSuccess, CUDA_ERROR_INVALID_VALUE);
    *mode = static_cast<CUstreamCaptureMode>(exchanged);
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return forward("cuMemAlloc", [&] {
    require(address != nullptr && bytes > 0, "the address pointer is null or the size is 0");
    void* memory = nullptr;
    const cudaError_t status = cudaMalloc(&memory, bytes);
    *address = reinterpret_cast<CUdeviceptr>(memory);
    return status;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return forward("cuMemFree", [&] { return cudaFree(pointer(address)); });
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned int flags) {
  return forward("cuMemHostAlloc", [&] { return cudaHostAlloc(address, bytes, flags); });
}

CUresult cuMemAllocHost(void** address, size_t bytes) {
  return forward("cuMemAllocHost", [&] { return cudaMallocHost(address, bytes); });
}

CUresult cuMemFreeHost(void* address) {
  return forward("cuMemFreeHost", [&] { return cudaFreeHost(address); });
}

CUresult cuMemHostRegister(void* address, size_t bytes, unsigned int flags) {
  return forward("cuMemHostRegister", [&] { return cudaHostRegister(address, bytes, flags); });
}

CUresult cuMemHostUnregister(void* address) {
  return forward("cuMemHostUnregister", [&] { return cudaHostUnregister(address); });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned int flags) {
  return forward("cuMemHostGetDevicePointer", [&] {
    void* device = nullptr;
    const cudaError_t status = cudaHostGetDevicePointer(&device, host, flags);
    answer(address, reinterpret_cast<CUdeviceptr>(device));
    return status;
  });
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* bytes, CUdeviceptr address) {
  return driver_call({"cuMemGetAddressRange"}, [&] {
    const Mapping* mapping = mapping_at(pointer(address));
    fail_unless(mapping != nullptr, CUDA_ERROR_NOT_FOUND);
    if (base != nullptr) *base = reinterpret_cast<CUdeviceptr>(mapping->start);
    if (bytes != nullptr) *bytes = mapping->bytes;
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return forward("cuPointerGetAttribute", [&] {
    cudaPointerAttributes found{};
    const cudaError_t status = cudaPointerGetAttributes(&found, pointer(address));
    if (status != cudaSuccess || found.type == cudaMemoryTypeUnregistered) return cudaErrorInvalidValue;
    if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) {
      answer(static_cast<unsigned*>(value), static_cast<unsigned>(memory_type(found.type)));
    } else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) {
      answer(static_cast<int*>(value), found.device);
    } else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER) {
      answer(static_cast<CUdeviceptr*>(value), address);
    } else if (attribute == CU_POINTER_ATTRIBUTE_IS_MANAGED) {
      answer(static_cast<bool*>(value), found.type == cudaMemoryTypeManaged);
    } else if (attribute == CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE) {
      const std::scoped_lock lock(driver_mutex());
      const Mapping* mapping = mapping_at(pointer(address));
      answer(static_cast<bool*>(value),
             mapping != nullptr ? mapping->object->properties().for_adapters : model().gpudirect);
    } else {
      throw Failure{CUDA_ERROR_NOT_SUPPORTED,
                    words("the emulator lacks attribute ", static_cast<int>(attribute))};
    }
    return cudaSuccess;
  });
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return copy("cuMemcpy", pointer(to), pointer(from), bytes);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return copy("cuMemcpyHtoD", pointer(to), from, bytes);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return copy("cuMemcpyDtoH", to, pointer(from), bytes);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return copy("cuMemcpyDtoD", pointer(to), pointer(from), bytes);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy("cuMemcpyAsync", pointer(to), pointer(from), bytes, stream);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* rows, CUstream stream) {
  return forward("cuMemcpy2DAsync", [&] {
    require(rows != nullptr && rows->srcMemoryType == CU_MEMORYTYPE_HOST &&
                rows->dstMemoryType == CU_MEMORYTYPE_DEVICE &&
                (rows->srcXInBytes | rows->srcY | rows->dstXInBytes | rows->dstY) == 0,
            "the emulator copies rows only from host to device, and from their origins");
    return cudaMemcpy2DAsync(pointer(rows->dstDevice), rows->dstPitch, rows->srcHost, rows->srcPitch,
                             rows->WidthInBytes, rows->Height, cudaMemcpyHostToDevice, stream);
  });
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr to, cuuint32_t value, unsigned /*flags*/) {
  return write_value("cuStreamWriteValue32", to, value, stream);
}

CUresult cuStreamWriteValue64(CUstream stream, CUdeviceptr to, cuuint64_t value, unsigned /*flags*/) {
  return write_value("cuStreamWriteValue64", to, value, stream);
}

CUresult cuStreamBatchMemOp(CUstream stream, unsigned count, CUstreamBatchMemOpParams* operations,
                            unsigned flags) {
  constexpr const char* kName = "cuStreamBatchMemOp";
  if (count >= 256 || flags != 0) return CUDA_ERROR_INVALID_VALUE;
  CUresult status = CUDA_SUCCESS;
  for (unsigned i = 0; i < count && status == CUDA_SUCCESS; ++i) {
    const auto& write = operations[i].writeValue;
    status = write.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64
                 ? write_value(kName, write.address, write.value64, stream)
             : write.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32
                 ? write_value(kName, write.address, write.value, stream)
                 : CUDA_ERROR_NOT_SUPPORTED;
  }
  return status;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return copy("cuMemcpyHtoDAsync", pointer(to), from, bytes, stream);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy("cuMemcpyDtoHAsync", to, pointer(from), bytes, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy("cuMemcpyDtoDAsync", pointer(to), pointer(from), bytes, stream);
}

CUresult cuMemsetD8(CUdeviceptr address, unsigned char value, size_t count) {
  return forward("cuMemsetD8", [&] { return cudaMemset(pointer(address), value, count); });
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t count, CUstream stream) {
  return forward("cuMemsetD8Async", [&] { return cudaMemsetAsync(pointer(address), value, count, stream); });
}

CUresult cuMemsetD32(CUdeviceptr address, unsigned int value, size_t count) {
  return forward("cuMemsetD32", [&] { return cudaMemset(pointer(address), byte_of(value), 4 * count); });
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned int value, size_t count, CUstream stream) {
  return forward("cuMemsetD32Async",
                 [&] { return cudaMemsetAsync(pointer(address), byte_of(value), 4 * count, stream); });
}

CUresult cuStreamCreate(CUstream* stream, unsigned int flags) {
  return forward("cuStreamCreate", [&] { return cudaStreamCreateWithFlags(stream, flags); });
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned int flags, int priority) {
  return forward("cuStreamCreateWithPriority",
                 [&] { return cudaStreamCreateWithPriority(stream, flags, priority); });
}

// There are no green contexts.
CUresult cuStreamGetGreenCtx(CUstream /*stream*/, CUgreenCtx* context) {
  *context = nullptr;
  return CUDA_SUCCESS;
}
CUresult cuGreenCtxGetDevResource(CUgreenCtx /*context*/, CUdevResource* /*resource*/,
                                  CUdevResourceType /*type*/) {
  return CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuStreamDestroy(CUstream stream) {
  return forward("cuStreamDestroy", [&] { return cudaStreamDestroy(stream); });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return synchronize("cuStreamSynchronize", [&] { return cudaStreamSynchronize(stream); });
}

CUresult cuStreamQuery(CUstream stream) {
  return forward("cuStreamQuery", [&] { return cudaStreamQuery(stream); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned int flags) {
  return forward("cuStreamWaitEvent", [&] { return cudaStreamWaitEvent(stream, event, flags); });
}

CUresult cuEventCreate(CUevent* event, unsigned int flags) {
  return forward("cuEventCreate", [&] { return cudaEventCreateWithFlags(event, flags); });
}

CUresult cuEventDestroy(CUevent event) {
  return forward("cuEventDestroy", [&] { return cudaEventDestroy(event); });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return forward("cuEventRecord", [&] { return cudaEventRecord(event, stream); });
}

CUresult cuEventQuery(CUevent event) {
  return forward("cuEventQuery", [&] { return cudaEventQuery(event); });
}

CUresult cuEventSynchronize(CUevent event) {
  return forward("cuEventSynchronize", [&] { return cudaEventSynchronize(event); });
}

CUresult cuModuleGetGlobal(CUdeviceptr* /*address*/, size_t* /*bytes*/, CUmodule /*module*/,
                           const char* /*name*/) {
  return no_modules("cuModuleGetGlobal");
}

CUresult cuLibraryGetGlobal(CUdeviceptr* /*address*/, size_t* /*bytes*/, CUlibrary /*library*/,
                            const char* /*name*/) {
  return no_modules("cuLibraryGetGlobal");
}
