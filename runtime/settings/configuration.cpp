#include "runtime/settings/configuration.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <optional>
#include <system_error>

#include "base/quantities.hpp"

namespace heddle::runtime {
namespace {

constexpr size_t kLargestFile = 1 << 20;
constexpr size_t kMostRemarks = 20;

bool is_ours(std::string_view name) {
  return (name.starts_with("HEDDLE_") || name.starts_with("NVSHMEM_")) &&
         name.find_first_of(" \t") == name.npos;
}

std::string_view without(std::string_view prefix, std::string_view text) {
  return text.starts_with(prefix) ? text.substr(prefix.size()) : text;
}

/// What follows the `=`, without its quotes and its comment. Nothing if the quotes do not hold all of it.
std::optional<std::string_view> value_in(std::string_view text) {
  const std::string_view value = trimmed(text);
  if (!value.starts_with('"') && !value.starts_with('\''))
    return trimmed(text.substr(0, std::min(text.find(" #"), text.find("\t#"))));
  const size_t closing = value.find(value.front(), 1);
  if (closing == value.npos) return {};
  const std::string_view rest = trimmed(value.substr(closing + 1));
  if (!rest.empty() && !rest.starts_with('#')) return {};
  return value.substr(1, closing - 1);
}

}  // namespace

void Configuration::add_lines(std::string_view text, const std::string& file) {
  if (text.find('\0') != text.npos)
    return remarks.push_back(
        fmt::format("{} is ignored, since it is UTF-16 or no text. Save it as UTF-8.", file));
  text = without("\xef\xbb\xbf", text);
  int number = 0;
  for (const std::string_view typed : split(text, text.find('\n') == text.npos ? '\r' : '\n')) {
    const std::string place = fmt::format("{}, line {}", file, ++number);
    const std::string_view line = trimmed(typed);
    if (line.empty() || line.starts_with('#')) continue;
    const size_t equals = line.find('=');
    const std::string name(trimmed(without("export ", line.substr(0, equals))));
    const auto value = equals == line.npos ? std::nullopt : value_in(line.substr(equals + 1));
    if (value && is_ours(name)) {
      variables[name] = *value;
      origins_[name] = place;
    } else if (remarks.size() < kMostRemarks) {
      remarks.push_back(
          fmt::format("{} is ignored. Write NAME=value, with a name that starts with NVSHMEM_ or HEDDLE_, "
                      "and close any quote.",
                      place));
    }
  }
}

void Configuration::add_file(const std::string& path, bool optional) {
  const auto ignore = [&](const std::string& why) {
    remarks.push_back(fmt::format("the configuration file {} is ignored: {}.", path, why));
  };
  std::ifstream file(path, std::ios::binary);
  if (!file && optional && (errno == ENOENT || errno == ENOTDIR)) return;
  if (!file) return ignore(std::generic_category().message(errno));
  std::string text(kLargestFile + 1, '\0');
  text.resize(file.read(text.data(), std::ssize(text)).gcount());
  if (file.bad()) return ignore(std::generic_category().message(errno));
  if (text.size() > kLargestFile) return ignore("it is larger than " + format_size(kLargestFile));
  add_lines(text, path);
}

std::string Configuration::origin_of(const std::string& name) const {
  const auto found = origins_.find(name);
  return found == origins_.end() ? "" : fmt::format(" ({})", found->second);
}

Configuration process_configuration() {
  Configuration configuration;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != text.npos && is_ours(text.substr(0, equals)))
      configuration.variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  const std::string named(trimmed(configuration.variables["NVSHMEM_CONF_FILE"]));
  configuration.add_file("/etc/nvshmem.conf", true);
  if (const char* home = std::getenv("HOME"))
    configuration.add_file(std::string(home) + "/.nvshmem.conf", true);
  if (!named.empty()) configuration.add_file(named, false);
  return configuration;
}

}  // namespace heddle::runtime
