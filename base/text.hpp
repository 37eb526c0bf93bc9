#pragma once

#include <string>
#include <string_view>

namespace heddle {

inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

/// `text` as a JSON string, with its quotes.
inline std::string json_string(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code >= ' ' && letter != '"' && letter != '\\') {
      quoted += letter;
    } else {
      quoted += {'\\', 'u', '0', '0', kDigits[code / 16], kDigits[code % 16]};
    }
  }
  return quoted + '"';
}

}  // namespace heddle
