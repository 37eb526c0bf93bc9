// Ending the whole job, with one message.
//
// A PE that wants the end asks the lowest PE that still answers. That one prints the first request it gets
// and tells everybody to exit.
#pragma once

#include "bootstrap/control/mesh.hpp"

namespace heddle::bootstrap {

class Ending {
 public:
  explicit Ending(Mesh& mesh) : mesh_(mesh), gone_(mesh.size()) {}

  /// For any thread. Only the first request counts.
  void request(int status, std::string_view message);
  [[nodiscard]] bool begun() const;

  // The rest is for the monitor thread.

  /// Takes kEndRequest, kEnd and kLinkLost.
  void receive(const Delivery& delivery);
  /// The status, once this PE is to exit.
  std::optional<int> advance();

 private:
  void decide(int pe, std::string_view request);

  Mesh& mesh_;
  mutable std::mutex mutex_;
  std::string request_;
  std::vector<bool> gone_;
  int asked_ = -1;
  std::optional<int> status_;
  Clock::time_point deadline_;  ///< for the answer, and once the status is known, for telling the others
};

}  // namespace heddle::bootstrap
