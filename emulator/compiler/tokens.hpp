// Splits preprocessed C++ into tokens that remember their place in the user's files.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace heddle::emulator {

struct SourceFile {
  std::string path;
  bool system = false;
};

/// A name, a literal, or a single character of punctuation.
struct Token {
  std::string_view text;
  size_t file = 0;
  int line = 0;

  [[nodiscard]] bool is_name() const;
};

struct TokenList {
  std::vector<Token> tokens;
  std::vector<SourceFile> files;
};

/// The tokens point into `source`. Directives and comments give none.
TokenList tokenize(std::string_view source);

}  // namespace heddle::emulator
