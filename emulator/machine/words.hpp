// Joins text, numbers and addresses into a message.
#pragma once

#include <array>
#include <cstdio>
#include <string>
#include <type_traits>

namespace heddle::emulator::machine {

inline std::string word(const char* text) { return text; }
inline std::string word(const std::string& text) { return text; }
inline std::string word(const void* address) {
  std::array<char, 24> text{};
  (void)std::snprintf(text.data(), text.size(), "%p", address);
  return text.data();
}
template <class Number>
  requires std::is_integral_v<Number>
std::string word(Number number) {
  return std::to_string(number);
}

template <class... Parts>
[[gnu::noinline, gnu::cold]] std::string words(Parts... parts) {
  std::string text;
  (text.append(word(parts)), ...);
  return text;
}

}  // namespace heddle::emulator::machine
