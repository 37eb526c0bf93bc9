// Turns preprocessed CUDA into C++, keeping every line where it was.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "emulator/compiler/tokens.hpp"

namespace heddle::emulator {

/// Its text is a complete diagnostic, in the compiler's format.
struct CompileError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// `list` holds the tokens of `source`. Throws CompileError.
std::string rewrite(std::string_view source, const TokenList& list);

/// Throws CompileError if a library that cannot be emulated is among the files, and warns of users' files
/// that ask the preprocessor whether they are compiled for a GPU.
void review_files(const TokenList& list);

}  // namespace heddle::emulator
