#include "bootstrap/control/host_collective.hpp"

#include <algorithm>

namespace heddle {
namespace {

// A member's answer is its Status in one byte and then its result, or else the failing PE in two and why.
constexpr size_t kFailureHeader = 3;

std::string failure(Status status, int origin, const char* message) {
  return std::string{static_cast<char>(status), static_cast<char>(origin >> 8), static_cast<char>(origin)} +
         message;
}

}  // namespace

HostCollective::HostCollective(bootstrap::ControlPlane& control, bootstrap::Members members, std::string call)
    : control_(control),
      members_(members),
      call_(std::move(call)),
      rank_(static_cast<int>(std::ranges::find(members, control.rank()) - members.begin())) {}

void HostCollective::together(const std::function<void()>& step) const {
  gather_bytes([&] {
    step();
    return std::string();
  });
}

std::vector<std::string> HostCollective::gather_bytes(const std::function<std::string()>& step) const {
  std::string mine(1, static_cast<char>(Status::success));
  try {
    mine += step();
  } catch (const SharedError& error) {
    mine = failure(error.status(), error.origin(), error.what());
  } catch (const Error& error) {
    mine = failure(error.status(), control_.rank(), error.what());
  }
  auto all = control_.allgather_bytes(members_, call_, mine);
  for (std::string& answer : all) {
    if (const auto status = static_cast<Status>(answer.at(0)); status != Status::success) {
      const int origin = static_cast<uint8_t>(answer.at(1)) << 8 | static_cast<uint8_t>(answer.at(2));
      throw SharedError(status, answer.substr(kFailureHeader), origin, origin == control_.rank());
    }
    answer.erase(0, 1);
  }
  return all;
}

void HostCollective::fail(Status status, const std::string& message) const {
  throw SharedError(status, message, members_.front(), rank_ == 0);
}

}  // namespace heddle
