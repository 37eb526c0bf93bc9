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
  double one_shot = kNever, two_shot = kNever, pull = kNever, direct = kNever, fabric = kNever;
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
                   : result.algorithm == Algorithm::pull     ? found->pull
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

struct Limits {
  uint64_t mailbox;
  uint64_t one_shot;
  uint64_t two_shot;
  uint64_t pull;
};

Limits limits_at(Scope scope, const std::vector<Result>& results, int pes) {
  const auto counted = static_cast<uint64_t>(std::max(pes, abi::kLeastCountedMembers));
  const auto others = static_cast<uint64_t>(std::max(pes - 1, 1));
  std::vector<Choices> blocks;
  std::vector<Choices> whole;
  for (const Choices& choices : choices_at(scope, results)) {
    (has_block_per_pe(choices.row.operation) ? blocks : whole).push_back(choices);
  }
  const auto cost = [&](const std::vector<Choices>& rows, uint64_t one_shot, uint64_t two_shot,
                        uint64_t pull) {
    return log_sum(rows, [&](const Choices& choices) {
      const uint64_t bytes = choices.row.bytes();
      if (bytes * counted <= one_shot && choices.one_shot != kNever) return choices.one_shot;
      if (bytes * others <= pull && choices.pull != kNever) return choices.pull;
      return bytes <= two_shot && choices.two_shot != kNever ? choices.two_shot : choices.direct;
    });
  };
  // Each limit is chosen under the best of those that follow it.
  const auto best_pull = [&](uint64_t one_shot, uint64_t two_shot) {
    return best_of(candidates(whole, others),
                   [&](uint64_t limit) { return cost(whole, one_shot, two_shot, limit); });
  };
  const auto best_two_shot = [&](uint64_t one_shot) {
    return best_of(candidates(whole, 1), [&](uint64_t limit) { return best_pull(one_shot, limit).cost; });
  };
  const uint64_t mailbox =
      best_of(candidates(blocks, counted), [&](uint64_t limit) { return cost(blocks, limit, 0, 0); }).limit;
  const uint64_t one_shot =
      best_of(candidates(whole, counted), [&](uint64_t limit) { return best_two_shot(limit).cost; }).limit;
  const uint64_t two_shot = best_two_shot(one_shot).limit;
  return {mailbox, one_shot, two_shot, best_pull(one_shot, two_shot).limit};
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
  std::vector<Limits> limits;
  for (const Scope scope : {Scope::thread, Scope::warp, Scope::block, Scope::graph})
    limits.push_back(limits_at(scope, results, pes));
  const auto line = [&](const std::string& name, uint64_t Limits::* limit) {
    std::string text = "export " + name;
    for (const Limits& scope : limits)
      text += (&scope == limits.data() ? "=" : ",") + format_size(scope.*limit);
    return text + "\n";
  };
  return line("HEDDLE_MAILBOX_LIMIT", &Limits::mailbox) + line("HEDDLE_ONE_SHOT_LIMIT", &Limits::one_shot) +
         line("HEDDLE_TWO_SHOT_LIMIT", &Limits::two_shot) +
         "export HEDDLE_PULL_LIMIT=" + format_size(limits.back().pull) + "\n" + fabric_setting(results);
}

}  // namespace heddle::perftest
