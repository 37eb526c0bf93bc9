// The checks on the arrays that a fused stream call is given.
#pragma once

#include <initializer_list>

#include "runtime/session.hpp"

namespace heddle::host {

struct Array {
  const char* name;
  const void* address;  ///< null: the call does without it
  uint64_t bytes;
  uint32_t alignment;
  bool is_written;
};

/// Throws Error unless kernels reach each, it is aligned, and none that is written overlaps another.
void check_arrays(const runtime::Session& session, std::initializer_list<Array> arrays);

}  // namespace heddle::host
