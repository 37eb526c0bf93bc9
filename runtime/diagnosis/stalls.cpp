#include "runtime/diagnosis/stalls.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <heddle/abi/types.hpp>
#include <map>
#include <set>

#include "base/log.hpp"
#include "runtime/diagnosis/calls.hpp"

namespace heddle::runtime::diagnosis {
namespace {

using abi::Awaited;

constexpr size_t kMostLines = 16;

/// Lines of the form "PEs 0-2: text", with the PEs that have the same text merged.
class Lines {
 public:
  void add(int pe, const std::string& text) {
    auto line = std::ranges::find(lines_, text, &Line::text);
    if (line == lines_.end()) line = lines_.insert(line, {text, {}});
    if (line->pes.empty() || line->pes.back() != pe) line->pes.push_back(pe);
  }

  [[nodiscard]] std::string join() const {
    std::string all;
    for (size_t i = 0; i < std::min(lines_.size(), kMostLines); ++i) {
      all += fmt::format("  {}: {}\n", log::name_pes(lines_[i].pes), lines_[i].text);
    }
    if (lines_.size() > kMostLines) all += fmt::format("  and {} more lines\n", lines_.size() - kMostLines);
    return all;
  }

 private:
  struct Line {
    std::string text;
    std::vector<int> pes;
  };
  std::vector<Line> lines_;
};

std::string name_value(uint64_t value, abi::Type type) {
  return abi::row_of(type).is_signed_integer ? std::to_string(static_cast<int64_t>(value))
                                             : std::to_string(value);
}

std::string describe_value_wait(const abi::ValueWait& wait, uint64_t heap) {
  constexpr std::array kComparisons{"==", "!=", ">", "<=", "<", ">="};
  return fmt::format("waiting in wait_until for the variable at heap offset {}: seen {}, wanted {} {}",
                     wait.address - heap, name_value(wait.seen, wait.type),
                     kComparisons[wait.compare % kComparisons.size()], name_value(wait.wanted, wait.type));
}

/// Members may be in different rounds of one call, and each may have been heard from other blocks of a grid.
bool is_same_call(const KernelWait& a, const KernelWait& b) {
  const WaitReport& left = a.report;
  const WaitReport& right = b.report;
  const bool of_grid = left.call.last_block != 0 && right.call.last_block != 0;
  return a.same_round(b) || (a.same_team(b) && (of_grid || left.channel == right.channel) &&
                             name_call(left.call, left.team) == name_call(right.call, right.team));
}

class Report {
 public:
  explicit Report(const JobSnapshot& job) : job_(job) {}

  std::string write() {
    for (size_t pe = 0; pe < job_.size(); ++pe) {
      if (job_[pe]) add_waits(static_cast<int>(pe), *job_[pe]);
    }
    Lines places;
    for (size_t pe = 0; pe < job_.size(); ++pe) {
      const auto awaited = awaited_teams_.find(static_cast<int>(pe));
      const bool idle = !job_[pe] || (job_[pe]->kernel_waits.empty() && !job_[pe]->host_wait);
      if (awaited != awaited_teams_.end()) {
        places.add(static_cast<int>(pe), describe_place(job_[pe], awaited->second));
      } else if (anyone_awaited_ && idle) {
        places.add(static_cast<int>(pe), describe_place(job_[pe], {}));
      }
    }
    return waits_.join() + places.join();
  }

 private:
  template <class Arrived>
  std::string absent(const std::vector<int>& members, int team, Arrived arrived) {
    std::vector<int> missing;
    for (const int pe : members) {
      const auto index = static_cast<size_t>(pe);
      if (index >= job_.size() || (job_[index] && arrived(*job_[index]))) continue;
      missing.push_back(pe);
      std::set<int>& teams = awaited_teams_[pe];
      if (team >= 0) teams.insert(team);
    }
    if (missing.empty()) return "; every member has arrived";
    std::ranges::sort(missing);
    return fmt::format("; {} {} not arrived", log::name_pes(missing), missing.size() == 1 ? "has" : "have");
  }

  std::string describe_collective_wait(const KernelWait& wait) {
    const WaitReport& report = wait.report;
    const auto in_call = [&](const Snapshot& member) {
      return std::ranges::any_of(member.kernel_waits,
                                 [&](const KernelWait& other) { return is_same_call(wait, other); });
    };
    const bool own_channel = report.channel != 0 && report.call.last_block == 0;
    return fmt::format("waiting in {}{}{}", name_call(report.call, report.team),
                       own_channel ? fmt::format(" on channel {}", report.channel) : "",
                       absent(wait.members, report.team, in_call));
  }

  /// The blocks of a grid-wide call all wait; the first one that was heard speaks for them.
  static bool is_spoken_for(const KernelWait& wait, const Snapshot& snapshot) {
    const bool of_grid = wait.report.awaited == Awaited::blocks || wait.report.call.last_block != 0;
    return of_grid && std::ranges::any_of(snapshot.kernel_waits, [&](const KernelWait& other) {
             return other.collective() && other.report.team == wait.report.team &&
                    (!wait.collective() ||
                     (other.report.call.last_block != 0 && other.report.channel < wait.report.channel));
           });
  }

  std::string describe_kernel_wait(const KernelWait& wait, uint64_t heap) {
    const WaitReport& report = wait.report;
    switch (report.awaited) {
      case Awaited::member:
        return describe_collective_wait(wait);
      case Awaited::blocks:
        return fmt::format(
            "waiting for the other blocks of a grid-wide collective on {}; all must make the call and "
            "be resident at once, as nvshmemx_collective_launch ensures",
            name_team(report.team));
      case Awaited::value:
        anyone_awaited_ = true;
        return describe_value_wait(report.value, heap);
      case Awaited::engine:
        return "waiting for a bulk or fabric transfer to complete";
      case Awaited::sender:
        awaited_teams_[report.rank];
        return fmt::format("waiting in a receive for PE {} to send", report.rank);
      case Awaited::receiver:
        awaited_teams_[report.rank];
        return fmt::format("waiting in a send for PE {} to receive", report.rank);
      case Awaited::experts:
        awaited_teams_[report.rank];
        return fmt::format("waiting in a dispatch or combine for PE {} to send", report.rank);
      default:
        if (report.rank < 0) return "waiting for the network proxy";
        awaited_teams_[report.rank];
        return fmt::format("waiting for an answer from PE {} over the network", report.rank);
    }
  }

  void add_waits(int pe, const Snapshot& snapshot) {
    for (const KernelWait& wait : snapshot.kernel_waits) {
      if (!is_spoken_for(wait, snapshot)) waits_.add(pe, describe_kernel_wait(wait, snapshot.heap));
    }
    if (const auto& wait = snapshot.host_wait) {
      const auto in_call = [&](const Snapshot& member) {
        return member.host_wait && member.host_wait->members == wait->members;
      };
      waits_.add(pe,
                 fmt::format("waiting on the host in {}{}", wait->call, absent(wait->members, -1, in_call)));
    }
    if (snapshot.open_host_calls > 1) {
      waits_.add(pe,
                 "several host threads are in Heddle's calls at once. Such calls run in the order in which "
                 "they begin, so the threads must make them in one order on all PEs");
    }
  }

  static std::string describe_place(const std::optional<Snapshot>& snapshot, const std::set<int>& teams) {
    if (!snapshot) return "no answer; the process is stopped, swapped out or cut off";
    std::string text = snapshot->open_host_calls > 0
                           ? "the host is in " + snapshot->host_call
                           : "the host is in the program's own code, after " + snapshot->host_call;
    if (!snapshot->last_calls_known) return text;
    for (const int team : teams) {
      const auto last = std::ranges::find(snapshot->last_calls, team, &LastCall::team);
      text += last == snapshot->last_calls.end() ? "; no collective on " + name_team(team) + " so far"
                                                 : "; the last collective was " + name_call(last->call, team);
    }
    return text;
  }

  const JobSnapshot& job_;
  Lines waits_;
  std::map<int, std::set<int>> awaited_teams_;  ///< by the PEs that have not arrived
  bool anyone_awaited_ = false;                 ///< any PE might be the one to write an awaited variable
};

}  // namespace

std::string describe_stall(const JobSnapshot& job) { return Report(job).write(); }

}  // namespace heddle::runtime::diagnosis
