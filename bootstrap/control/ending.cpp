#include "bootstrap/control/ending.hpp"

#include "base/log.hpp"
#include "bootstrap/transport/wire.hpp"

namespace heddle::bootstrap {
namespace {

using namespace std::chrono_literals;

constexpr auto kAnswerLimit = 3s;
constexpr auto kFlushLimit = 2s;
/// A PE that hung up may have sent the end just before, over another link.
constexpr auto kLateWord = 100ms;

}  // namespace

void Ending::request(int status, std::string_view message) {
  const std::lock_guard lock(mutex_);
  if (request_.empty()) request_ = Writer().value(status).text(message).take();
  mesh_.wake();
}

bool Ending::begun() const {
  const std::lock_guard lock(mutex_);
  return !request_.empty() || status_;
}

void Ending::decide(int pe, std::string_view request) {
  Reader reader(request);
  const int status = reader.value<int>();
  if (const std::string_view message = reader.text(); !message.empty()) log::error_of(pe, message);
  status_ = status;
  deadline_ = Clock::now() + kFlushLimit;
  for (int other = 0; other < mesh_.size(); ++other) {
    if (other != mesh_.rank() && !gone_[other]) mesh_.send(other, {kEnd, std::string(bytes_of(status))});
  }
}

void Ending::receive(const Delivery& delivery) {
  const std::lock_guard lock(mutex_);
  if (status_) return;
  if (delivery.frame.tag == kEndRequest) {
    decide(delivery.from, delivery.frame.payload);
  } else if (delivery.frame.tag == kEnd) {
    status_ = Reader(delivery.frame.payload).value<int>();
    deadline_ = Clock::now();
  } else {
    gone_[delivery.from] = true;
    if (delivery.from == asked_) deadline_ = std::min(deadline_, Clock::now() + kLateWord);
  }
}

std::optional<int> Ending::advance() {
  const std::lock_guard lock(mutex_);
  if (!status_ && !request_.empty() && (asked_ < 0 || Clock::now() >= deadline_)) {
    // A PE that stays silent may be cut off with its whole host, so its neighbours are not asked.
    const int silent_host = asked_ >= 0 && !gone_[asked_] ? mesh_.peer(asked_).descriptor_group : -1;
    const auto skipped = [&](int pe) {
      const int group = mesh_.peer(pe).descriptor_group;
      return gone_[pe] || (group == silent_host && group != mesh_.peer(mesh_.rank()).descriptor_group);
    };
    do ++asked_;
    while (asked_ != mesh_.rank() && skipped(asked_));
    deadline_ = Clock::now() + kAnswerLimit;
    if (asked_ == mesh_.rank()) {
      decide(asked_, request_);
    } else {
      mesh_.send(asked_, {kEndRequest, request_});
    }
  }
  if (status_ && (mesh_.flushed() || Clock::now() >= deadline_)) return status_;
  return std::nullopt;
}

}  // namespace heddle::bootstrap
