#pragma once

#include <string>

#include "base/error.hpp"

namespace heddle::host {

/// What a pointer argument points to. Throws if it is null.
template <class T>
T& required(T* pointer, const char* argument) {
  if (pointer == nullptr)
    throw Error(Status::invalid_value, std::string(argument) + " is NULL. Pass its address.");
  return *pointer;
}

}  // namespace heddle::host
