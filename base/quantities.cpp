#include "base/quantities.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

namespace heddle {
namespace {

constexpr std::string_view kSizeSuffixes = "kmgt";

struct Decimal {
  uint64_t digits = 0;  ///< the number is digits / scale
  uint64_t scale = 1;
  std::string unit;
};

/// Exact, and the same in every locale.
std::optional<Decimal> parse_decimal(std::string_view text) {
  const std::string clean = normalised(text);
  const size_t end = std::min(clean.find_first_not_of("0123456789."), clean.size());
  Decimal number{.unit = normalised(std::string_view(clean).substr(end))};
  bool seen_point = false;
  bool seen_digit = false;
  for (const char c : std::string_view(clean).substr(0, end)) {
    if (c == '.') {
      if (std::exchange(seen_point, true)) return {};
      continue;
    }
    seen_digit = true;
    if (__builtin_mul_overflow(number.digits, 10, &number.digits) ||
        __builtin_add_overflow(number.digits, c - '0', &number.digits) ||
        __builtin_mul_overflow(number.scale, seen_point ? 10 : 1, &number.scale)) {
      return {};
    }
  }
  if (!seen_digit) return {};
  return number;
}

}  // namespace

std::optional<uint64_t> parse_size(std::string_view text) {
  const auto number = parse_decimal(text);
  if (!number) return {};
  size_t shift = 0;
  if (!number->unit.empty() && number->unit != "b") {
    const size_t power = kSizeSuffixes.find(number->unit[0]);
    const std::string rest = number->unit.substr(1);
    if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "i" || rest == "ib"))
      return {};
    shift = 10 * (power + 1);
  }
  const __uint128_t bytes = ((__uint128_t{number->digits} << shift) + number->scale - 1) / number->scale;
  if (bytes > UINT64_MAX) return {};
  return static_cast<uint64_t>(bytes);
}

std::optional<double> parse_seconds(std::string_view text) {
  const auto number = parse_decimal(text);
  if (!number) return {};
  const double value = static_cast<double>(number->digits) / static_cast<double>(number->scale);
  const std::string& unit = number->unit;
  if (unit.empty() || unit == "s" || unit == "sec") return value;
  if (unit == "ms") return value / 1000;
  if (unit == "m" || unit == "min") return value * 60;
  if (unit == "h") return value * 3600;
  return {};
}

std::optional<uint64_t> parse_count(std::string_view text) {
  const std::string clean = normalised(text);
  const bool hexadecimal = clean.starts_with("0x");
  const char* end = clean.data() + clean.size();
  uint64_t value = 0;
  const auto result =
      std::from_chars(clean.data() + (hexadecimal ? 2 : 0), end, value, hexadecimal ? 16 : 10);
  if (result.ec != std::errc{} || result.ptr != end) return {};
  return value;
}

std::optional<bool> parse_switch(std::string_view text) {
  const std::string word = normalised(text);
  if (word == "1" || word == "on" || word == "yes" || word == "y" || word == "true") return true;
  if (word == "0" || word == "off" || word == "no" || word == "n" || word == "false") return false;
  return {};
}

std::string format_size(uint64_t bytes) {
  std::string suffix;
  for (const char next : std::string_view("KMGT")) {
    if (bytes == 0 || bytes % 1024 != 0) break;
    bytes /= 1024;
    suffix.assign(1, next);
  }
  return std::to_string(bytes) + suffix;
}

std::string normalised(std::string_view text) {
  std::string result(trimmed(text));
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

}  // namespace heddle
