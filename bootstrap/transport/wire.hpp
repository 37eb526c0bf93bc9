// The encoding of everything that PEs send each other. Numbers keep the host's byte order.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/error.hpp"

namespace heddle::bootstrap {

template <class T>
  requires std::is_trivially_copyable_v<T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

class Writer {
 public:
  template <class T>
  Writer& value(const T& value) {
    bytes_ += bytes_of(value);
    return *this;
  }
  Writer& text(std::string_view text) {
    value(static_cast<uint32_t>(text.size()));
    bytes_ += text;
    return *this;
  }
  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

/// Throws Error rather than read past the end.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  template <class T>
    requires std::is_trivially_copyable_v<T>
  T value() {
    T value;
    std::memcpy(&value, take(sizeof(T)).data(), sizeof(T));
    return value;
  }
  std::string_view text() { return take(value<uint32_t>()); }

 private:
  std::string_view take(size_t bytes) {
    if (bytes > rest_.size()) {
      throw Error(Status::internal, "a control message is cut short. Run one build of Heddle on all PEs.");
    }
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }

  std::string_view rest_;
};

}  // namespace heddle::bootstrap
