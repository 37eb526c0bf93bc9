// What the environment and the configuration files ask of Heddle. One table in settings.cpp gives the parser,
// the help and the docs.
#pragma once

#include <array>
#include <cstdint>
#include <heddle/abi/state.hpp>
#include <string>
#include <vector>

#include "base/log.hpp"
#include "bootstrap/options.hpp"
#include "runtime/settings/configuration.hpp"

namespace heddle::runtime {

enum class RouteChoice : uint8_t { automatic, peer, multimem, fabric, bulk, network };
enum class AlgorithmChoice : uint8_t { automatic, one_shot, two_shot, direct, pull };
using ScopeSizes = std::array<uint32_t, abi::kTunedScopes>;  ///< thread, warp, block, stream

/// Of one team on one PE.
inline constexpr uint64_t kLargestMailbox = uint64_t{1} << 30;

/// The defaults are in the table; `read_settings({})` gives them.
struct Settings {
  RouteChoice route{};
  AlgorithmChoice algorithm{};
  bool deterministic{};
  bool map_peers{};
  bool multicast{};
  bool fabric_handles{};
  bool network{};
  bool gpudirect{};
  bool lent_memory{};
  std::vector<int> domains;  ///< empty: as the hardware has them
  uint64_t heap_limit{};     ///< 0: the memory of the smallest GPU
  uint64_t heap_step{};
  uint64_t world_mailbox{};
  uint64_t team_mailbox{};
  ScopeSizes mailbox_limit{};
  ScopeSizes one_shot_limit{};
  ScopeSizes two_shot_limit{};
  uint32_t pair_limit{};
  uint32_t pull_limit{};
  uint32_t fabric_threshold{};
  bool fabric_threshold_is_set{};
  bool mailbox_limit_is_set{};
  uint32_t max_blocks{};
  bool early_launch{};
  double timeout{};       ///< seconds; 0: never
  double stall_report{};  ///< seconds; 0: never
  log::Level log_level{};
  std::string log_file;
  std::string trace_file;
  uint32_t trace_events{};
  bool print_settings{};
  bool ignore_mps_share{};
  bootstrap::LauncherKind launcher{};
  std::string socket_interface;
  std::string socket_family;
  std::string rendezvous;
  std::string session_id;
  double longest_outage{};  ///< seconds; 0: any
  uint32_t flag_bits{};
  uint32_t first_epoch{};

  /// The crossovers, with `algorithm` applied.
  [[nodiscard]] abi::Tuning tuning() const;
  /// The same for the stream calls of a team, with `pair_limit` applied.
  [[nodiscard]] abi::Tuning stream_tuning(int members) const;
};

struct ParsedSettings {
  Settings settings;    ///< as if the variables that are not valid were unset
  std::string refusal;  ///< names the first of those, its text and what it takes; empty if there is none

  /// Throws the refusal, if any, as an Error.
  void check() const;
};
ParsedSettings parse_settings(const Configuration& configuration);
/// Parses and checks.
Settings read_settings(const Configuration& configuration);
/// The configuration's own remarks, one for each ambiguous value, and one for each HEDDLE_* variable that is
/// no setting, with the nearest name.
std::vector<std::string> remarks_on_settings(const Configuration& configuration);

struct SettingHelp {
  std::string name;
  std::string takes;  ///< the accepted values, in words
  std::string default_value;
  std::string value;  ///< in effect, in a spelling that is the same for equal values
  std::string meaning;
  bool must_agree;  ///< PEs check at init that it is equal on all
};
std::vector<SettingHelp> describe_settings(const Settings& settings);
/// The tables of docs/settings.md.
std::string settings_markdown();

}  // namespace heddle::runtime
