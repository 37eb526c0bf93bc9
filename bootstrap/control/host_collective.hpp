// The PEs that make one collective host call, and how they succeed or fail as one.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "bootstrap/control/control_plane.hpp"

namespace heddle {

/// A failure that all members of a collective throw together, so that they can fall back together.
class SharedError : public Error {
 public:
  SharedError(Status status, const std::string& message, int origin, bool speaks)
      : Error(status, message), origin_(origin), speaks_(speaks) {}

  /// The first PE that failed.
  [[nodiscard]] int origin() const { return origin_; }
  /// Whether this PE is the one to print it.
  [[nodiscard]] bool speaks() const { return speaks_; }

 private:
  int origin_;
  bool speaks_;
};

class HostCollective {
 public:
  /// `members` must outlive the collective. Members whose `call` texts differ end the job with both named.
  HostCollective(bootstrap::ControlPlane& control, bootstrap::Members members, std::string call);

  /// Some of the members, in the same call.
  [[nodiscard]] HostCollective among(bootstrap::Members members) const { return {control_, members, call_}; }

  [[nodiscard]] bootstrap::Members members() const { return members_; }
  [[nodiscard]] int size() const { return static_cast<int>(members_.size()); }
  [[nodiscard]] int rank() const { return rank_; }

  void barrier() const { control_.barrier(members_, call_); }

  /// Runs `step` on every member, and is a barrier. If it throws on any, all throw SharedError.
  void together(const std::function<void()>& step) const;
  /// The same, and gives every member's result.
  std::vector<std::string> gather_bytes(const std::function<std::string()>& step) const;
  template <class T>
  std::vector<T> gather(const std::function<T()>& step) const {
    static_assert(std::is_trivially_copyable_v<T>);
    const auto all = gather_bytes([&] {
      const T mine = step();
      return std::string(reinterpret_cast<const char*>(&mine), sizeof mine);
    });
    std::vector<T> values(all.size());
    for (size_t i = 0; i < all.size(); ++i) all[i].copy(reinterpret_cast<char*>(&values[i]), sizeof(T));
    return values;
  }

  [[nodiscard]] std::vector<Descriptor> share_descriptor(int fd) const {
    return control_.share_descriptor(members_, call_, fd);
  }

  /// For a fault that all members find by themselves in what they have gathered.
  [[noreturn]] void fail(Status status, const std::string& message) const;

 private:
  bootstrap::ControlPlane& control_;
  bootstrap::Members members_;
  std::string call_;
  int rank_;
};

}  // namespace heddle
