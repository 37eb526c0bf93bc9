// An argument's memory, whichever library it belongs to, and the way in and out through DLPack.
#pragma once

#include <nanobind/nanobind.h>

#include <heddle/abi/call.hpp>
#include <string>

namespace heddle::python {

inline constexpr int kHost = -1;

/// Elements that lie side by side.
struct Array {
  nanobind::object owner;  ///< keeps the memory alive
  char* data = nullptr;
  size_t size = 0;
  std::string dtype;  ///< as NumPy and torch spell it
  abi::Type type = abi::Type::other;
  size_t itemsize = 1;
  int device = kHost;
  bool writable = true;

  [[nodiscard]] size_t bytes() const { return size * itemsize; }
};

void bind_arrays(nanobind::module_& module);

}  // namespace heddle::python
