// One-sided calls with their types erased: what the host hands to its few stream kernels.
#pragma once

#include <cstddef>
#include <heddle/abi/call.hpp>
#include <heddle/abi/update.hpp>

namespace heddle::host {

/// A put or a get. Strides count elements of `width` bytes.
struct Transfer {
  abi::Kind kind = abi::Kind::put;  ///< put, get or put_signal
  void* dst = nullptr;
  const void* src = nullptr;
  size_t count = 0;
  size_t width = 1;
  int pe = 0;
  ptrdiff_t dst_stride = 1;
  ptrdiff_t src_stride = 1;
  uint64_t* signal = nullptr;
  uint64_t signal_value = 0;
  int signal_op = 0;
};

/// An operation on one remote word, whose bits stand in the low `width` bytes of each operand.
struct WordCall {
  void* address = nullptr;
  size_t width = 0;
  int pe = 0;
  uint64_t value = 0;
  uint64_t expected = 0;
  abi::Update update = abi::Update::set;
};

/// A wait for all of `count` local integers, but those that `status` excludes.
struct WaitCall {
  const void* variables = nullptr;
  size_t count = 1;
  size_t width = 0;
  bool is_signed = false;
  const int* status = nullptr;
  int compare = 0;
  uint64_t wanted = 0;
  const void* wanted_each = nullptr;  ///< if not null, stands for `wanted`
};

}  // namespace heddle::host
