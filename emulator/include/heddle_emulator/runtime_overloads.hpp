// The overloads that <cuda_runtime.h> shows only to nvcc. Without them a symbol that is itself a pointer
// would silently bind to the C function.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>

namespace heddle::emulator {

template <class T>
const void* symbol_address(const T& symbol) {
  return const_cast<const void*>(static_cast<const volatile void*>(__builtin_addressof(symbol)));
}

/// Only here is the symbol's size known. A null symbol makes the C function refuse the copy.
template <class T>
const void* symbol_holding(const T& symbol, size_t bytes, size_t offset) {
  return bytes <= sizeof(T) && offset <= sizeof(T) - bytes ? symbol_address(symbol) : nullptr;
}

}  // namespace heddle::emulator

template <class T>
cudaError_t cudaMemcpyToSymbol(const T& symbol, const void* source, size_t bytes, size_t offset = 0,
                               cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  return ::cudaMemcpyToSymbol(heddle::emulator::symbol_holding(symbol, bytes, offset), source, bytes, offset,
                              kind);
}

template <class T>
cudaError_t cudaMemcpyToSymbolAsync(const T& symbol, const void* source, size_t bytes, size_t offset = 0,
                                    cudaMemcpyKind kind = cudaMemcpyHostToDevice,
                                    cudaStream_t stream = nullptr) {
  return ::cudaMemcpyToSymbolAsync(heddle::emulator::symbol_holding(symbol, bytes, offset), source, bytes,
                                   offset, kind, stream);
}

template <class T>
cudaError_t cudaMemcpyFromSymbol(void* destination, const T& symbol, size_t bytes, size_t offset = 0,
                                 cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  return ::cudaMemcpyFromSymbol(destination, heddle::emulator::symbol_holding(symbol, bytes, offset), bytes,
                                offset, kind);
}

template <class T>
cudaError_t cudaMemcpyFromSymbolAsync(void* destination, const T& symbol, size_t bytes, size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyDeviceToHost,
                                      cudaStream_t stream = nullptr) {
  return ::cudaMemcpyFromSymbolAsync(destination, heddle::emulator::symbol_holding(symbol, bytes, offset),
                                     bytes, offset, kind, stream);
}

template <class T>
cudaError_t cudaGetSymbolAddress(void** address, const T& symbol) {
  return ::cudaGetSymbolAddress(address, heddle::emulator::symbol_address(symbol));
}

template <class T>
cudaError_t cudaGetSymbolSize(size_t* bytes, const T& /*symbol*/) {
  *bytes = sizeof(T);
  return cudaSuccess;
}

template <class T>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, T* kernel) {
  return ::cudaFuncGetAttributes(attributes, reinterpret_cast<const void*>(kernel));
}

template <class T>
cudaError_t cudaFuncSetAttribute(T* kernel, cudaFuncAttribute attribute, int value) {
  return ::cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel), attribute, value);
}

template <class T>
cudaError_t cudaFuncSetCacheConfig(T* kernel, cudaFuncCache preference) {
  return ::cudaFuncSetCacheConfig(reinterpret_cast<const void*>(kernel), preference);
}
