// Defines the host's names of heddle/nvshmem/names.h, each as a call of its operation in host::nvshmem.
#pragma once

#include <heddle/nvshmem/library.h>

#include "host/api/site.hpp"

#define HEDDLE_DEFINE_SHARED(Result, name, parameters, arguments, operation)                     \
  Result name parameters {                                                                       \
    return heddle::host::nvshmem::operation(heddle::host::Site(#name), HEDDLE_UNPACK arguments); \
  }
#define HEDDLE_DEFINE_STREAM(Result, name, parameters, arguments, operation)                             \
  Result name parameters {                                                                               \
    return heddle::host::nvshmem::operation(heddle::host::Site(#name, stream), HEDDLE_UNPACK arguments); \
  }
#define HEDDLE_DEFINE_DEVICE(...)
