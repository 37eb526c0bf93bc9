#include "runtime/teams/member_finder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.hpp"

namespace heddle::runtime {
namespace {

constexpr uint16_t kArrivalTag = bootstrap::kTeamTags;
constexpr uint16_t kAnswerTag = bootstrap::kTeamTags + 1;

}  // namespace

MemberFinder::MemberFinder(bootstrap::ControlPlane& control, std::chrono::milliseconds stall_report,
                           std::chrono::milliseconds timeout)
    : control_(control), stall_report_(stall_report), timeout_(timeout) {
  control_.on_message(kArrivalTag, [this](int pe, std::string_view payload) { on_arrival(pe, payload); });
  control_.on_message(kAnswerTag, [this](int, std::string_view payload) { on_answer(payload); });
}

MemberFinder::~MemberFinder() {
  control_.on_message(kArrivalTag, {});
  control_.on_message(kAnswerTag, {});
}

uint64_t MemberFinder::new_id() {
  constexpr uint64_t kAboveHandPicked = uint64_t{1} << 32;
  return (kAboveHandPicked + ids_made_++) * control_.size() + control_.rank();
}

std::vector<int> MemberFinder::meet(uint64_t id, int size, int index) {
  const Arrival arrival{id, size, index};
  control_.send(static_cast<int>(id % control_.size()), kArrivalTag,
                {reinterpret_cast<const char*>(&arrival), sizeof arrival});

  const auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  const auto answered = [&] { return !answer_.empty(); };
  const auto outlasts = [&](std::chrono::milliseconds limit) {
    return limit.count() != 0 && !answered_.wait_until(lock, start + limit, answered);
  };
  const std::string stall = fmt::format(
      "nvshmemx_team_init: still waiting for the others of {} PEs with id {}. Every member must make this "
      "call, with that id.",
      size, id);
  if ((timeout_.count() == 0 || stall_report_ < timeout_) && outlasts(stall_report_)) log::warning(stall);
  if (outlasts(timeout_)) {
    lock.unlock();
    control_.end_job(EXIT_FAILURE, stall);
  }
  answered_.wait(lock, answered);
  return std::exchange(answer_, {});
}

void MemberFinder::on_arrival(int pe, std::string_view payload) {
  Arrival arrival{};
  payload.copy(reinterpret_cast<char*>(&arrival), sizeof arrival);
  std::vector<int>& members = meetings_.try_emplace(arrival.id, arrival.size, -1).first->second;
  if (std::ssize(members) != arrival.size) {
    control_.end_job(
        EXIT_FAILURE,
        fmt::format("nvshmemx_team_init: for id {}, PE {} passes npes = {} but PE {} passes {}. Members "
                    "must agree, and each team needs its own id.",
                    arrival.id, std::ranges::max(members), members.size(), pe, arrival.size));
  }
  if (const int holder = std::exchange(members.at(arrival.index), pe); holder >= 0) {
    control_.end_job(EXIT_FAILURE,
                     fmt::format("nvshmemx_team_init: for id {}, PEs {} and {} both pass index {}. "
                                 "Each member needs its own index, and each team its own id.",
                                 arrival.id, holder, pe, arrival.index));
  }
  if (std::ranges::min(members) < 0) return;
  const std::string_view answer(reinterpret_cast<const char*>(members.data()), members.size() * sizeof(int));
  for (const int member : members) control_.send(member, kAnswerTag, answer);
  meetings_.erase(arrival.id);
}

void MemberFinder::on_answer(std::string_view payload) {
  const std::lock_guard lock(mutex_);
  answer_.resize(payload.size() / sizeof(int));
  payload.copy(reinterpret_cast<char*>(answer_.data()), answer_.size() * sizeof(int));
  answered_.notify_one();
}

}  // namespace heddle::runtime
