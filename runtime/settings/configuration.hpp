// Where settings come from: the environment, and NVSHMEM's configuration files, which win over it.
#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace heddle::runtime {

struct Configuration {
  using Variables = std::map<std::string, std::string>;

  Configuration() = default;
  Configuration(std::initializer_list<Variables::value_type> given) : variables(given) {}

  /// Takes the `NAME=value` lines of a file. Later ones win.
  void add_lines(std::string_view text, const std::string& file);
  /// A file that cannot be read draws a remark, unless it is optional and does not exist.
  void add_file(const std::string& path, bool optional);
  /// " (FILE, line N)" for a variable from a file, and else nothing.
  [[nodiscard]] std::string origin_of(const std::string& name) const;

  Variables variables;               ///< those that start with HEDDLE_ or NVSHMEM_
  std::vector<std::string> remarks;  ///< on the files and lines that were left out

 private:
  Variables origins_;
};

/// The environment, then /etc/nvshmem.conf, ~/.nvshmem.conf and the file that NVSHMEM_CONF_FILE names.
Configuration process_configuration();

}  // namespace heddle::runtime
