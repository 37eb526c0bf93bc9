#include "perftest/results/tuning.hpp"

#include <algorithm>
#include <cmath>
#include <heddle/abi/state.hpp>
#include <limits>
#include <set>

#include "base/quantities.hpp"

namespace heddle::perftest {
namespace {

using abi::Algorithm;

constexpr double kNever = std::numeric_limits<double>::infinity();

/// One row's least time under each choice.
struct Choices {
  Case row;
  double one_shot = kNever, two_shot = kNever, direct = kNever, fabric = kNever;
};

std::vector<Choices> choices_at(Scope scope, const std::vector<Result>& results) {
  std::vector<Choices> rows;
  for (const Result& result : results) {
    if (result.row.scope != scope) continue;
    auto found = std::ranges::find(rows, result.row, &Choices::row);
    if (found == rows.end()) found = rows.insert(found, {result.row});
    // A forced algorithm gives way where the message does not fit the mailbox, so go by what really ran.
    double& time = scope == Scope::stream
                       ? (result.route == abi::Route::fabric ? found->fabric : found->direct)
                   : result.algorithm == Algorithm::one_shot ? found->one_shot
                   : result.algorithm == Algorithm::two_shot ? found->two_shot
                                                             : found->direct;
    time = std::min(time, result.mean);
  }
  return rows;
}

struct Best {
  uint64_t limit = 0;
  double cost = kNever;
};

/// Of equally good limits the least wins.
template <class Cost>
Best best_of(const std::set<uint64_t>& limits, Cost cost_under) {
  Best best;
  for (const uint64_t limit : limits) {
    if (const double cost = cost_under(limit); cost < best.cost) best = {limit, cost};
  }
  return best;
}

template <class Time>
double log_sum(const std::vector<Choices>& rows, Time time_of) {
  double sum = 0;
  for (const Choices& choices : rows) sum += std::log(time_of(choices));
  return sum;
}

std::set<uint64_t> candidates(const std::vector<Choices>& rows, uint64_t times) {
  std::set<uint64_t> limits{0};
  for (const Choices& choices : rows) limits.insert(choices.row.bytes() * times);
  return limits;
}

/// The mailbox, one-shot and two-shot limits of a scope.
std::array<uint64_t, 3> limits_at(Scope scope, const std::vector<Result>& results, uint64_t pes) {
  std::vector<Choices> blocks;
  std::vector<Choices> whole;
  for (const Choices& choices : choices_at(scope, results)) {
    (has_block_per_pe(choices.row.operation) ? blocks : whole).push_back(choices);
  }
  const auto cost = [&](const std::vector<Choices>& rows, uint64_t one_shot, uint64_t two_shot) {
    return log_sum(rows, [&](const Choices& choices) {
      const uint64_t bytes = choices.row.bytes();
      if (bytes * pes <= one_shot && choices.one_shot != kNever) return choices.one_shot;
      return bytes <= two_shot && choices.two_shot != kNever ? choices.two_shot : choices.direct;
    });
  };
  const auto best_two_shot = [&](uint64_t one_shot) {
    return best_of(candidates(whole, 1), [&](uint64_t limit) { return cost(whole, one_shot, limit); });
  };
  const Best mailbox =
      best_of(candidates(blocks, pes), [&](uint64_t limit) { return cost(blocks, limit, 0); });
  const Best one_shot =
      best_of(candidates(whole, pes), [&](uint64_t limit) { return best_two_shot(limit).cost; });
  return {mailbox.limit, one_shot.limit, best_two_shot(one_shot.limit).limit};
}

std::string fabric_setting(const std::vector<Result>& results) {
  std::vector<Choices> rows = choices_at(Scope::stream, results);
  std::erase_if(rows,
                [](const Choices& choices) { return choices.fabric == kNever || choices.direct == kNever; });
  if (rows.empty()) return "";
  std::set<uint64_t> thresholds = candidates(rows, 1);
  thresholds.insert(uint64_t{1} << 30);
  const Best best = best_of(thresholds, [&](uint64_t threshold) {
    return log_sum(rows,
                   [&](const Choices& at) { return at.row.bytes() >= threshold ? at.fabric : at.direct; });
  });
  return "export HEDDLE_FABRIC_THRESHOLD=" + format_size(best.limit) + "\n";
}

}  // namespace

std::string tuned_settings(const std::vector<Result>& results, int pes) {
  std::array<std::string, 3> lines{
      "export HEDDLE_MAILBOX_LIMIT=", "export HEDDLE_ONE_SHOT_LIMIT=", "export HEDDLE_TWO_SHOT_LIMIT="};
  for (const Scope scope : {Scope::thread, Scope::warp, Scope::block}) {
    const std::array<uint64_t, 3> limits =
        limits_at(scope, results, static_cast<uint64_t>(std::max(pes, abi::kLeastCountedMembers)));
    for (size_t i = 0; i < lines.size(); ++i) {
      lines[i] += format_size(limits[i]) + (scope == Scope::block ? "\n" : ",");
    }
  }
  return lines[0] + lines[1] + lines[2] + fabric_setting(results);
}

}  // namespace heddle::perftest
