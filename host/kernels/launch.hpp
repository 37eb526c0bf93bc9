// Collectives on a stream: what the host's names of both faces forward to.
#pragma once

#include <cstddef>
#include <heddle/abi/call.hpp>
#include <heddle/abi/splits.hpp>

struct CUstream_st;

namespace heddle::host {

struct CollectiveCall {
  abi::Kind kind = abi::Kind::none;
  int team = 0;
  void* dst = nullptr;
  const void* src = nullptr;
  size_t count = 0;  ///< alltoallv: the capacity of `dst`
  abi::Type type = abi::Type::bytes;
  abi::Operator op = abi::Operator::none;
  int root = 0;
  ptrdiff_t dst_stride = 1;  ///< alltoalls
  ptrdiff_t src_stride = 1;
  Splits<void> splits{};  ///< alltoallv: arrays of integers of `split_bytes`, 4 or 8
  size_t split_bytes = 0;
};

/// Part of init.
void load_collective_kernels();

/// Checks the arguments, throwing Error, and launches one kernel. Safe under stream capture.
void enqueue_collective(const CollectiveCall& call, CUstream_st* stream);

}  // namespace heddle::host
