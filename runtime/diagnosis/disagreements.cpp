#include "runtime/diagnosis/disagreements.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <heddle/abi/collectives.hpp>

#include "base/log.hpp"
#include "runtime/diagnosis/calls.hpp"

namespace heddle::runtime::diagnosis {
namespace {

using abi::Kind;

constexpr size_t kMostSides = 8;
constexpr std::chrono::seconds kStandoffAfter{2};
constexpr const char* kSameCalls =
    "Every member must make the same calls, in the same order, with the same arguments.";

enum class Difference : uint8_t { none, call, type, op, count, root, staging, plan, offsets };

/// One PE's call, with the offsets of the buffers that other members address.
struct Side {
  abi::Call call;
  std::optional<uint64_t> dst_offset;
  std::optional<uint64_t> src_offset;
};

Side side_of(const abi::Call& call, uint64_t heap) {
  Side side{call, {}, {}};
  const bool moves = call.count != 0 || call.kind == Kind::alltoallv;
  if (moves && abi::shares_dst(call.kind, call.algorithm)) side.dst_offset = call.dst - heap;
  if (moves && abi::shares_src(call.kind, call.algorithm)) side.src_offset = call.src - heap;
  return side;
}

/// Compares what the flags of a call hash. The scope is not part of that.
Difference compare(const Side& left, const Side& right) {
  const abi::Call& a = left.call;
  const abi::Call& b = right.call;
  if (a.kind != b.kind) return Difference::call;
  if (a.type != b.type) return Difference::type;
  if (a.op != b.op) return Difference::op;
  if (a.count != b.count) return Difference::count;
  if (a.pe != b.pe) return Difference::root;
  if (a.staged != b.staged && has_payload(a.kind)) return Difference::staging;
  if (a.algorithm != b.algorithm || a.route != b.route || a.last_block != b.last_block)
    return Difference::plan;
  if (left.dst_offset != right.dst_offset || left.src_offset != right.src_offset) return Difference::offsets;
  return Difference::none;
}

const char* subject(Difference difference) {
  constexpr std::array kSubjects{"",     "call",    "type",      "operator", "count",
                                 "root", "staging", "algorithm", "buffers"};
  return kSubjects[static_cast<size_t>(difference)];
}

const char* remedy(Difference difference) {
  switch (difference) {
    case Difference::staging:
      return "All members give the call shared memory, or none does: compile their files with the same "
             "HEDDLE_STAGING_BYTES.";
    case Difference::plan:
      return "Make the call at the same scope and with as many blocks on every member, from code built for "
             "the same architecture and routes. The buffers of a large call are symmetric on all members or "
             "on none.";
    case Difference::offsets:
      return "Pass the same symmetric buffers, at the same offsets, on every member.";
    default:
      return kSameCalls;
  }
}

std::string detail(const Side& side, Difference difference) {
  const abi::Call& call = side.call;
  if (difference == Difference::staging) return call.staged ? ", with staging" : ", without staging";
  if (difference == Difference::plan) {
    return fmt::format(", as {} over the {} route on {} block{}", name_of(call.algorithm),
                       name_of(call.route), call.last_block + 1, call.last_block == 0 ? "" : "s");
  }
  std::string text;
  if (difference != Difference::offsets) return text;
  if (side.dst_offset) text += fmt::format(", destination at heap offset {}", *side.dst_offset);
  if (side.src_offset) text += fmt::format(", source at heap offset {}", *side.src_offset);
  return text;
}

const Snapshot* snapshot_of(const JobSnapshot& job, int pe) {
  const auto index = static_cast<size_t>(pe);
  return index < job.size() && job[index] ? &*job[index] : nullptr;
}

/// Sorts the members that wait in the round of `wait` by what they called.
std::optional<std::string> disagreement_in_round(const JobSnapshot& job, const KernelWait& wait) {
  std::vector<std::pair<Side, std::vector<int>>> sides;
  for (const int pe : wait.members) {
    const Snapshot* member = snapshot_of(job, pe);
    if (member == nullptr) continue;
    for (const KernelWait& other : member->kernel_waits) {
      if (!wait.same_round(other) || other.report.call.kind == Kind::none) continue;
      const Side side = side_of(other.report.call, member->heap);
      auto equal = std::ranges::find_if(
          sides, [&](auto& known) { return compare(known.first, side) == Difference::none; });
      if (equal == sides.end()) equal = sides.insert(equal, {side, {}});
      equal->second.push_back(pe);
      break;
    }
  }
  if (sides.size() < 2) return std::nullopt;

  const Difference difference = compare(sides[0].first, sides[1].first);
  std::string text = fmt::format("the PEs disagree on the {} in a collective on {}", subject(difference),
                                 name_team(wait.report.team));
  text += wait.report.channel == 0 ? ":\n" : fmt::format(", channel {}:\n", wait.report.channel);
  for (size_t i = 0; i < std::min(sides.size(), kMostSides); ++i) {
    const auto& [side, pes] = sides[i];
    text += fmt::format("  {}: {}{}\n", log::name_pes(pes), name_call(side.call, wait.report.team),
                        detail(side, difference));
  }
  if (sides.size() > kMostSides) text += fmt::format("  and {} more variants\n", sides.size() - kMostSides);
  return text + remedy(difference);
}

/// A PE in a host collective, and another that waits for it in a device collective of the same members.
struct Standoff {
  int host_pe;
  int kernel_pe;
  const KernelWait* wait;
};

/// A kernel's host is free to join another call meanwhile, unless that host waits for the kernel, or the call
/// does.
bool cannot_join(const Snapshot& kernel_side, int team, const Snapshot& host_side) {
  if (kernel_side.host_has_backlog) return false;
  return kernel_side.host_awaits == team || kernel_side.host_awaits == HostActivity::kEveryTeam ||
         host_side.host_awaits == HostActivity::kEveryTeam;
}

std::vector<Standoff> find_standoffs(const JobSnapshot& job) {
  std::vector<Standoff> standoffs;
  for (int pe = 0; pe < std::ssize(job); ++pe) {
    if (!job[pe] || job[pe]->host_wait) continue;
    for (const KernelWait& wait : job[pe]->kernel_waits) {
      const WaitReport& report = wait.report;
      const bool judgeable = wait.collective() && report.channel == 0 && report.call.kind != Kind::none;
      if (!judgeable || std::chrono::milliseconds{report.waited_ms} < kStandoffAfter) continue;
      const auto host_pe = std::ranges::find_if(wait.members, [&](int member) {
        const Snapshot* other = snapshot_of(job, member);
        return other != nullptr && other->kernel_waits.empty() && other->host_wait &&
               other->host_wait->waited >= kStandoffAfter && other->host_wait->members == wait.members &&
               cannot_join(*job[pe], report.team, *other);
      });
      if (host_pe != wait.members.end()) standoffs.push_back({*host_pe, pe, &wait});
    }
  }
  return standoffs;
}

std::optional<std::string> disagreement_in_standoff(const JobSnapshot& job, const Standoff& standoff) {
  const Snapshot& host = *job[standoff.host_pe];
  const WaitReport& report = standoff.wait->report;
  const auto last = std::ranges::find(host.last_calls, report.team, &LastCall::team);
  // Its last kernel may have ended that wait a moment ago.
  const bool joined =
      last != host.last_calls.end() && static_cast<int32_t>(last->call.epoch - report.call.epoch) >= 0;
  if (!host.gpu_drained || joined) return std::nullopt;
  return fmt::format("the PEs disagree on the call in a collective on {}:\n  PE {}: {}\n  PE {}: {}\n{}",
                     name_team(report.team), standoff.host_pe, host.host_wait->call, standoff.kernel_pe,
                     name_call(report.call, report.team), kSameCalls);
}

}  // namespace

std::optional<std::string> find_disagreement(const JobSnapshot& job) {
  std::vector<const KernelWait*> rounds;
  for (const std::optional<Snapshot>& snapshot : job) {
    if (!snapshot) continue;
    for (const KernelWait& wait : snapshot->kernel_waits) {
      const auto same = [&](const KernelWait* known) { return known->same_round(wait); };
      if (!wait.collective() || std::ranges::any_of(rounds, same)) continue;
      rounds.push_back(&wait);
      if (auto message = disagreement_in_round(job, wait)) return message;
    }
  }
  for (const Standoff& standoff : find_standoffs(job)) {
    if (auto message = disagreement_in_standoff(job, standoff)) return message;
  }
  return std::nullopt;
}

bool host_may_block_kernel(const JobSnapshot& job) { return !find_standoffs(job).empty(); }

}  // namespace heddle::runtime::diagnosis
