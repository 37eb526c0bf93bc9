// Sizes, times, counts and switches as people type them. Parsers give nothing for text that they refuse.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace heddle {

/// "4096", "64K", "1.5g", "1 GiB", "2MB": powers of 1024, rounded up to whole bytes.
std::optional<uint64_t> parse_size(std::string_view text);
/// "30", "2.5s", "500ms", "2min", "1h".
std::optional<double> parse_seconds(std::string_view text);
/// Decimal, or hexadecimal after "0x".
std::optional<uint64_t> parse_count(std::string_view text);
/// 1, on, yes, true and 0, off, no, false, in any case.
std::optional<bool> parse_switch(std::string_view text);

/// The shortest exact spelling that `parse_size` reads back: "64K", "1000".
std::string format_size(uint64_t bytes);

/// Trimmed and in lower case.
std::string normalised(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

constexpr uint64_t round_up(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }

}  // namespace heddle
