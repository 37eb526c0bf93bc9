#include "base/error.hpp"

#include <cerrno>
#include <system_error>

namespace heddle {

void throw_errno(std::string_view what) {
  const int code = errno;
  std::string message = std::string(what) + " failed: " + std::generic_category().message(code) + ".";
  if (code == EMFILE) message += " Raise the limit on open files (ulimit -n).";
  throw Error(code == ENOMEM ? Status::out_of_memory : Status::internal, message);
}

}  // namespace heddle
