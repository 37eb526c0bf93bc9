// The kinds of value that a setting can have: how each is read from text, shown and described.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <span>

#include "base/quantities.hpp"
#include "runtime/settings/settings.hpp"

namespace heddle::runtime::fields {

struct Field {
  std::string takes;
  std::function<bool(Settings&, std::string_view)> read;  ///< false if the text is refused
  std::function<std::string(const Settings&)> show;
  /// What to say of a text that is taken, but may have been meant otherwise; usually nothing.
  std::string (*doubt)(std::string_view) = [](std::string_view) { return std::string(); };
};

using Parser = std::optional<uint64_t> (*)(std::string_view);

inline std::string count_text(uint64_t count) { return std::to_string(count); }

template <class T>
Field number(T Settings::* member, std::string takes, Parser parse, std::string (*show)(uint64_t),
             uint64_t least, uint64_t most) {
  return {std::move(takes),
          [=](Settings& settings, std::string_view text) {
            const auto value = parse(text);
            if (!value || *value < least || *value > most) return false;
            settings.*member = static_cast<T>(*value);
            return true;
          },
          [=](const Settings& settings) { return show(settings.*member); }};
}

template <class T>
Field size(T Settings::* member, uint64_t least, uint64_t most) {
  return number(member, fmt::format("a size from {} to {}", format_size(least), format_size(most)),
                parse_size, format_size, least, most);
}

inline Field count(uint32_t Settings::* member, uint64_t least, uint64_t most) {
  return number(member, fmt::format("a number from {} to {}", least, most), parse_count, count_text, least,
                most);
}

inline Field on_off(bool Settings::* member) {
  return {"on or off",
          [=](Settings& settings, std::string_view text) {
            const auto value = parse_switch(text);
            settings.*member = value.value_or(false);
            return value.has_value();
          },
          [=](const Settings& settings) { return std::string(settings.*member ? "on" : "off"); }};
}

inline Field seconds(double Settings::* member) {
  constexpr double kShortest = 0.001;
  constexpr double kLongest = 1000 * 3600;
  return {"a time from 1ms to 1000h, or off",
          [=](Settings& settings, std::string_view text) {
            const auto value = parse_switch(text) == false ? 0.0 : parse_seconds(text);
            settings.*member = value.value_or(0);
            return value && (*value == 0 || (*value >= kShortest && *value <= kLongest));
          },
          [=](const Settings& settings) {
            return settings.*member == 0 ? "off" : fmt::format("{:.10g}", settings.*member);
          }};
}

inline Field text(std::string Settings::* member, std::string takes) {
  return {std::move(takes),
          [=](Settings& settings, std::string_view value) {
            settings.*member = trimmed(value);
            return true;
          },
          [=](const Settings& settings) { return settings.*member; }};
}

/// `words` name the enumerators from the first on.
template <class Enum>
Field choice(Enum Settings::* member, const std::vector<std::string>& words) {
  std::string takes;
  for (const std::string& word : words) {
    takes.append(takes.empty() ? "" : &word == &words.back() ? " or " : ", ").append(word);
  }
  return {takes,
          [=](Settings& settings, std::string_view value) {
            std::string word = normalised(value);
            for (char& c : word) c = c == '-' ? '_' : c;
            for (size_t i = 0; i < words.size(); ++i) {
              if (words[i] != word) continue;
              settings.*member = static_cast<Enum>(i);
              return true;
            }
            return false;
          },
          [=](const Settings& settings) { return words[static_cast<size_t>(settings.*member)]; }};
}

template <class Values>
std::string list_text(const Values& values, std::string (*show)(uint64_t)) {
  std::string result;
  for (const auto value : values) result.append(result.empty() ? "" : ",").append(show(value));
  return result;
}

inline constexpr uint32_t kLargestCrossover = 1U << 30;

/// Such as the 024 in 1,024,000, which nobody writes for a size of its own.
inline bool is_group_of_thousands(std::string_view part) {
  return part.starts_with('0') && std::min(part.find_first_not_of("0123456789"), part.size()) == 3;
}

/// 16,777,216 is three sizes, but odd ones; 64,128,256 is three usual ones.
inline std::string doubt_of_sizes(std::string_view value) {
  const auto parts = split(value, ',');
  if (parts.size() < 3 || value.find_first_not_of("0123456789,") != std::string_view::npos) return {};
  const auto later = std::span(parts).subspan(1);
  const bool is_grouped = parts[0].size() <= 3 &&
                          std::ranges::all_of(later, [](std::string_view part) { return part.size() == 3; });
  const bool is_odd = std::ranges::any_of(
      later, [](std::string_view part) { return parse_count(part).value_or(0) % 8 != 0; });
  if (!is_grouped || !is_odd) return {};
  return fmt::format("is read as {} sizes, for thread, warp and so on. For one size, leave the commas out.",
                     parts.size());
}

inline Field scope_sizes(ScopeSizes Settings::* member) {
  return {"one size, or sizes for thread,warp,block[,stream], up to 1G and without thousands separators",
          [=](Settings& settings, std::string_view value) {
            const auto parts = split(value, ',');
            if (parts.empty() || parts.size() == 2 || parts.size() > abi::kTunedScopes) return false;
            if (std::any_of(parts.begin() + 1, parts.end(), is_group_of_thousands)) return false;
            for (size_t scope = 0; scope < abi::kTunedScopes; ++scope) {
              const auto bytes = parse_size(parts[std::min(scope, parts.size() - 1)]);
              if (!bytes || *bytes > kLargestCrossover) return false;
              (settings.*member)[scope] = static_cast<uint32_t>(*bytes);
            }
            return true;
          },
          [=](const Settings& settings) { return list_text(settings.*member, format_size); }, doubt_of_sizes};
}

inline Field pe_counts(std::vector<int> Settings::* member) {
  return {"numbers of PEs such as 3,1",
          [=](Settings& settings, std::string_view value) {
            (settings.*member).clear();
            if (value.empty()) return true;
            for (const std::string_view part : split(value, ',')) {
              const auto pes = parse_count(part);
              if (!pes || *pes == 0 || *pes > abi::kMaxPes) return false;
              (settings.*member).push_back(static_cast<int>(*pes));
            }
            return true;
          },
          [=](const Settings& settings) { return list_text(settings.*member, count_text); }};
}

}  // namespace heddle::runtime::fields
