// The text of PMI version 1: lines of blank-separated name=value pairs.
#pragma once

#include <string>
#include <string_view>

namespace heddle::bootstrap::pmi {

/// The value of `name` in `line`; empty if it has none.
inline std::string_view field(std::string_view line, std::string_view name) {
  while (!line.empty()) {
    const std::string_view pair = line.substr(0, line.find_first_of(" \n"));
    if (pair.starts_with(name) && pair.substr(name.size()).starts_with('='))
      return pair.substr(name.size() + 1);
    line.remove_prefix(pair.size() < line.size() ? pair.size() + 1 : pair.size());
  }
  return {};
}

/// Values may hold no blanks, so each half byte becomes a letter.
inline std::string encode(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes)
    text += {static_cast<char>('a' + (byte >> 4 & 15)), static_cast<char>('a' + (byte & 15))};
  return text;
}

/// Stops at the first character that `encode` does not write.
inline std::string decode(std::string_view text) {
  const auto valid = [](char letter) { return letter >= 'a' && letter < 'a' + 16; };
  std::string bytes;
  for (; text.size() >= 2 && valid(text[0]) && valid(text[1]); text.remove_prefix(2)) {
    bytes += static_cast<char>((text[0] - 'a') << 4 | (text[1] - 'a'));
  }
  return bytes;
}

}  // namespace heddle::bootstrap::pmi
