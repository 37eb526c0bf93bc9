#include "runtime/diagnosis/calls.hpp"

#include <fmt/core.h>

#include <array>
#include <heddle/abi/collectives.hpp>
#include <heddle/abi/helpers.hpp>
#include <heddle/abi/types.hpp>

namespace heddle::runtime::diagnosis {
namespace {

using abi::Kind;

// clang-format off
constexpr std::array kOneSidedKinds{
    "put", "get", "put_signal", "signal_op", "atomic", "wait_until", "quiet", "an address lookup",
    "a fabric transfer", "send", "receive", "a dispatch", "a combine", "nvshmem_global_exit"};
constexpr std::array kScopes{
    "at thread scope", "at warp scope", "at block scope", "at warpgroup scope", "at grid scope",
    "from the host or on a stream"};
constexpr std::array kOperators{"none", "sum", "prod", "min", "max", "and", "or", "xor", "maxloc",
    "average", "premultiplied sum", "custom", "sum and norm"};
constexpr std::array kAlgorithms{"flags", "one_shot", "two_shot", "direct", "pull", "values in registers",
    "direct through scratch", "custom"};
constexpr std::array kRoutes{"peer", "multimem", "fabric", "bulk", "network"};
constexpr std::array kPredefinedTeams{
    "NVSHMEM_TEAM_WORLD", "NVSHMEM_TEAM_SHARED", "NVSHMEMX_TEAM_NODE", "NVSHMEMX_TEAM_SAME_MYPE_NODE",
    "team 4", "team 5", "NVSHMEM_TEAM_MC_SHARED", "NVSHMEM_TEAM_CFT_SHARED", "NVSHMEM_TEAM_CFT_MC_SHARED"};
// clang-format on
static_assert(kOneSidedKinds.size() ==
              static_cast<size_t>(Kind::global_exit) - static_cast<size_t>(Kind::put) + 1);
static_assert(kScopes.size() == static_cast<size_t>(abi::Scope::stream) + 1);
static_assert(kAlgorithms.size() == static_cast<size_t>(abi::Algorithm::other) + 1);
static_assert(kOperators.size() == static_cast<size_t>(abi::Operator::sum_and_norm) + 1);

/// A faulty kernel may have written anything into a report.
template <size_t kSize, class Enum>
const char* entry(const std::array<const char*, kSize>& names, Enum value) {
  return static_cast<size_t>(value) < kSize ? names[static_cast<size_t>(value)] : "unknown";
}

const char* name_kind(Kind kind) {
  if (kind == Kind::none) return "a device call";
  if (is_collective(kind)) return abi::row_of(kind).name;
  return entry(kOneSidedKinds, static_cast<size_t>(kind) - static_cast<size_t>(Kind::put));
}

std::string collective_arguments(const abi::Call& call, int team) {
  std::string text = name_team(team);
  if (!has_payload(call.kind)) return text;
  if (call.kind != Kind::alltoallv) text += fmt::format(", count={}", call.count);
  text += fmt::format(", type={}", abi::row_of(call.type).name);
  if (call.op != abi::Operator::none) text += fmt::format(", op={}", entry(kOperators, call.op));
  if (abi::row_of(call.kind).has(abi::CollectiveRow::kRooted)) text += fmt::format(", root={}", call.pe);
  return text;
}

}  // namespace

bool is_collective(Kind kind) { return abi::row_of(kind).name != nullptr; }
bool has_payload(Kind kind) { return abi::row_of(kind).has(abi::CollectiveRow::kPayload); }

const char* name_of(abi::Algorithm algorithm) { return entry(kAlgorithms, algorithm); }
const char* name_of(abi::Route route) { return entry(kRoutes, route); }
const char* name_of(abi::Operator op) { return entry(kOperators, op); }
const char* name_of(abi::Scope scope) { return entry(kScopes, scope); }

std::string name_team(int handle) {
  if (handle == -1) return "NVSHMEM_TEAM_INVALID";
  if (static_cast<size_t>(handle) < kPredefinedTeams.size())
    return kPredefinedTeams[static_cast<size_t>(handle)];
  return fmt::format("team {}", handle);
}

std::string name_call(const abi::Call& call, int team) {
  const char* kind = name_kind(call.kind);
  const char* scope = entry(kScopes, call.scope);
  if (is_collective(call.kind))
    return fmt::format("{}({}) {}", kind, collective_arguments(call, team), scope);
  if (call.pe == detail::kWholeTeam)
    return fmt::format("{} of a tile with all of {} {}", kind, name_team(team), scope);
  switch (call.kind) {
    case Kind::put:
    case Kind::get:
    case Kind::put_signal:
    case Kind::send:
    case Kind::receive:
      return fmt::format("{}(pe={}, bytes={}) {}", kind, call.pe, call.count, scope);
    case Kind::signal:
    case Kind::atomic:
      return fmt::format("{}(pe={})", kind, call.pe);
    case Kind::fabric:
      return fmt::format("{} of {} bytes with {}", kind, call.count,
                         team >= 0 ? name_team(team) : fmt::format("PE {}", call.pe));
    case Kind::wait:
      return "wait_until or test";
    default:
      return team >= 0 ? fmt::format("{} on {}", kind, name_team(team)) : kind;
  }
}

}  // namespace heddle::runtime::diagnosis
