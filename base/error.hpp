// The one exception type of the host library. It becomes a status, or ends the job, at the C boundary.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace heddle {

/// The values of NVSHMEMX_SUCCESS and NVSHMEMX_ERROR_*.
enum class Status : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_supported = 3,
  symmetry = 4,
  gpu_not_selected = 5,
  collective_launch_failed = 6,
  internal = 7,
};

/// `what()` gives the cause and the remedy. Whoever prints it adds the PE.
class __attribute__((visibility("default"))) Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] Status status() const noexcept { return status_; }

 private:
  Status status_;
};

/// Throws "`what` failed: <errno in words>", with a remedy where errno suggests one.
[[noreturn]] void throw_errno(std::string_view what);

}  // namespace heddle
