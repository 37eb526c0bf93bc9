#include "runtime/settings/settings.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "runtime/settings/fields.hpp"

namespace heddle::runtime {
namespace {

/// An NVSHMEM variable that stands in for a setting. An empty translation leaves the default.
struct Alias {
  const char* name = nullptr;
  std::string (*translate)(std::string_view) = [](std::string_view text) { return std::string(text); };
};

enum Agreement : bool { kPerPe = false, kEqual = true };

struct Setting {
  const char* name;
  const char* default_value;
  Agreement agreement;
  fields::Field field;
  const char* meaning;
  Alias alias{};
};

struct Section {
  const char* title;
  std::vector<Setting> settings;
};

/// NVSHMEM takes any word for true that does not start like a false one.
bool nvshmem_switch(std::string_view text) {
  return parse_switch(text).value_or(std::string_view("0nNfF").find(text.front()) == std::string_view::npos);
}
std::string enables(std::string_view text) { return nvshmem_switch(text) ? "on" : "off"; }
std::string disables(std::string_view text) { return nvshmem_switch(text) ? "off" : "on"; }
std::string from_transport(std::string_view text) { return normalised(text) == "none" ? "off" : ""; }
std::string from_policy(std::string_view text) { return normalised(text) == "disable" ? "off" : ""; }
std::string from_bootstrap(std::string_view text) { return normalised(text) == "mpi" ? "mpi" : ""; }
std::string from_debug(std::string_view text) {
  const std::string level = normalised(text);
  return level == "info" || level == "trace" ? level : "";
}

std::vector<Section> make_table() {
  using namespace fields;
  using S = Settings;
  constexpr uint64_t kLargestHeap = uint64_t{4} << 40;
  constexpr uint64_t kLargestDefaultMailbox = 128 << 20;  // every team handle reserves this many addresses
  constexpr uint64_t kMostTraceEvents = 10'000'000;
  // clang-format off
  return {
    {"Routes", {
      {"HEDDLE_ROUTE", "auto", kEqual, choice(&S::route, {"auto", "peer", "multimem", "fabric", "bulk", "network"}),
       "The route to use wherever it applies. Forcing one that the machine lacks is an error."},
      {"HEDDLE_DETERMINISTIC", "off", kEqual, on_off(&S::deterministic),
       "Keeps floating-point reductions off the switch, so that sums are taken in rank order."},
      {"HEDDLE_MAP_PEERS", "on", kEqual, on_off(&S::map_peers),
       "Maps the heaps of peers. Off leaves endpoints or the network.", {"NVSHMEM_DISABLE_P2P", disables}},
      {"HEDDLE_MULTICAST", "on", kEqual, on_off(&S::multicast),
       "Gives teams multicast objects and multicast endpoints.", {"NVSHMEM_DISABLE_NVLS", disables}},
      {"HEDDLE_FABRIC_HANDLES", "on", kEqual, on_off(&S::fabric_handles),
       "Shares memory by fabric handle where that works. Endpoints and multi-node NVLink need it.",
       {"NVSHMEM_DISABLE_MNNVL", disables}},
      {"HEDDLE_NETWORK", "on", kEqual, on_off(&S::network),
       "Reaches other domains through UCX. Off makes a job that needs it fail at init.",
       {"NVSHMEM_REMOTE_TRANSPORT", from_transport}},
      {"HEDDLE_GPUDIRECT", "on", kEqual, on_off(&S::gpudirect),
       "Has the network's adapters move large puts and gets from heap to heap, where all of them can."},
      {"HEDDLE_LENT_MEMORY", "on", kEqual, on_off(&S::lent_memory),
       "Uses the shared memory that kernels lend with `nvshmemx_give_smem`.", {"NVSHMEM_TMA_POLICY", from_policy}},
      {"HEDDLE_DOMAINS", "", kEqual, pe_counts(&S::domains),
       "Treats runs of PEs as NVLink domains, with only the network between them. The numbers add up to the "
       "job's PEs."},
    }},
    {"Heap", {
      {"HEDDLE_HEAP_LIMIT", "0", kEqual, size(&S::heap_limit, 0, kLargestHeap),
       "The most that the heap may grow to. 0 means the memory of the smallest GPU.", {"NVSHMEM_MAX_MEMORY_PER_GPU"}},
      {"HEDDLE_HEAP_STEP", "256M", kEqual, size(&S::heap_step, 1, kLargestHeap),
       "The heap grows by multiples of this, or by less when memory is short.", {"NVSHMEM_CUMEM_GRANULARITY"}},
      {"HEDDLE_WORLD_MAILBOX", "56M", kEqual, size(&S::world_mailbox, 0, kLargestMailbox),
       "What the world team takes on each PE for mailboxes and scratch. A large job [takes more](runtime.md#mailboxes)."},
      {"HEDDLE_TEAM_MAILBOX", "8M", kEqual, size(&S::team_mailbox, 0, kLargestDefaultMailbox),
       "The same for every other team, unless it asks for more when it is made."},
    }},
    {"Tuning", {
      {"HEDDLE_ALGORITHM", "auto", kEqual, choice(&S::algorithm, {"auto", "one_shot", "two_shot", "direct", "pull"}),
       "Uses one algorithm wherever the message fits it, in place of the five limits below."},
      {"HEDDLE_MAILBOX_LIMIT", "256,8K,128K,256K", kEqual, scope_sizes(&S::mailbox_limit),
       "Alltoall, fcollect and reducescatter take one shot while bytes times members (4 at least) is within this."
       " If it is unset, a stream's fcollect through the switch takes the limit of a block."},
      {"HEDDLE_ONE_SHOT_LIMIT", "256,8K,64K,128K", kEqual, scope_sizes(&S::one_shot_limit),
       "Reduce and broadcast take one shot while bytes times members (4 at least) is within this."},
      {"HEDDLE_TWO_SHOT_LIMIT", "256,8K,64K,256K", kEqual, scope_sizes(&S::two_shot_limit),
       "Beyond that, 3 or more members take two shots up to this many bytes, and then go direct."},
      {"HEDDLE_PAIR_LIMIT", "128K", kEqual, size(&S::pair_limit, 0, kLargestCrossover),
       "Two members on a stream also take one shot up to this many bytes. If it is unset and `HEDDLE_MAILBOX_LIMIT` or "
       "`HEDDLE_ONE_SHOT_LIMIT` is set, it is 0."},
      {"HEDDLE_PULL_LIMIT", "2M", kEqual, size(&S::pull_limit, 0, kLargestCrossover),
       "A sum of floats on a stream pulls, in place of two shots or direct, while bytes times the other members is "
       "within this. If it is unset and `HEDDLE_TWO_SHOT_LIMIT` is set, it is 0."},
      {"HEDDLE_FABRIC_THRESHOLD", "64K", kEqual, size(&S::fabric_threshold, 0, kLargestCrossover),
       "From this size on, `auto` uses endpoints for calls that have staging. If it is unset, a team with multicast keeps to that."},
      {"HEDDLE_MAX_BLOCKS", "256", kEqual, count(&S::max_blocks, 1, abi::kChannels),
       "Caps the blocks of a host or stream collective, which never takes over half of the PE's share of the GPU."},
      {"HEDDLE_EARLY_LAUNCH", "on", kPerPe, on_off(&S::early_launch),
       "Launches a stream collective while the kernel before it ends. Off keeps the edges of captured graphs plain."},
    }},
    {"Diagnosis", {
      {"HEDDLE_TIMEOUT", "off", kPerPe, seconds(&S::timeout),
       "A wait that lasts this long ends the job with its report."},
      {"HEDDLE_STALL_REPORT", "30", kPerPe, seconds(&S::stall_report),
       "A wait that lasts this long is reported, and goes on."},
      {"HEDDLE_LOG", "warning", kPerPe, choice(&S::log_level, {"error", "warning", "info", "trace"}),
       "What is printed. `info` adds each team's routes and why it lacks the others. `trace` is the same.", {"NVSHMEM_DEBUG", from_debug}},
      {"HEDDLE_LOG_FILE", "", kPerPe, text(&S::log_file, "a path; %h is the host and %p the process"),
       "Takes the info lines in place of stderr.", {"NVSHMEM_DEBUG_FILE"}},
      {"HEDDLE_TRACE", "", kEqual, text(&S::trace_file, "a path"),
       "PE 0 writes one [trace](tracing.md) of the whole job there, in the JSON that Perfetto opens."},
      {"HEDDLE_TRACE_EVENTS", "200000", kEqual, count(&S::trace_events, 1, kMostTraceEvents),
       "How many events a PE traces on its host, and again on its GPU. It only counts later ones."},
      {"HEDDLE_PRINT_SETTINGS", "off", kPerPe, on_off(&S::print_settings),
       "PE 0 prints the settings in effect at init.", {"NVSHMEM_INFO", enables}},
    }},
    {"Launching", {
      {"HEDDLE_BOOTSTRAP", "auto", kPerPe, choice(&S::launcher, {"auto", "single", "pmix", "pmi", "mpi"}),
       "How `nvshmem_init` finds the job. `auto` goes by the launcher's environment.",
       {"NVSHMEM_BOOTSTRAP", from_bootstrap}},
      {"HEDDLE_SOCKET_INTERFACE", "", kPerPe, text(&S::socket_interface, "prefixes (eth,ib), =exact or ^excluded"),
       "The network interface of the control channel, for unique ids and across hosts.",
       {"NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME"}},
      {"HEDDLE_SOCKET_FAMILY", "", kPerPe, text(&S::socket_family, "AF_INET or AF_INET6"),
       "Its address family. Unset prefers AF_INET.", {"NVSHMEM_BOOTSTRAP_UID_SOCK_FAMILY"}},
      {"HEDDLE_RENDEZVOUS", "", kPerPe, text(&S::rendezvous, "host:port"),
       "Where new unique ids listen."},
      {"HEDDLE_SESSION_ID", "", kPerPe, text(&S::session_id, "host:port"),
       "The same, but every process makes the same ids, so none has to be sent. They hold no secret.",
       {"NVSHMEM_BOOTSTRAP_UID_SESSION_ID"}},
      {"HEDDLE_LONGEST_OUTAGE", "10", kPerPe, seconds(&S::longest_outage),
       "A host that the control channel cannot reach for this long counts as lost, which ends the job."},
      {"HEDDLE_IGNORE_MPS_SHARE", "off", kEqual, on_off(&S::ignore_mps_share),
       "Reports NVSHMEM_STATUS_FULL_MPG even if the MPS thread shares on a GPU add up to over 100%.",
       {"NVSHMEM_IGNORE_CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", enables}},
    }},
    {"Testing the protocols", {
      {"HEDDLE_FLAG_BITS", "16", kEqual, count(&S::flag_bits, 3, 16),
       "The bits of the epoch that a flag holds. Few bits make flags wrap all the time."},
      {"HEDDLE_FIRST_EPOCH", "0", kEqual, count(&S::first_epoch, 0, UINT32_MAX),
       "The epoch at which teams start. Any but 0 also starts the multicast counters just under their wrap."},
    }},
  };
  // clang-format on
}

const std::vector<Section>& table() {
  static const auto& sections = *new std::vector<Section>(make_table());  // init may run during exit
  return sections;
}

template <class Visit>
void for_each_setting(Visit visit) {
  for (const Section& section : table()) std::ranges::for_each(section.settings, visit);
}

/// Empty if unset, since job scripts often export empty variables.
std::string_view lookup(const Configuration& configuration, const char* name) {
  const Configuration::Variables& variables = configuration.variables;
  const auto found = name == nullptr ? variables.end() : variables.find(name);
  return found == variables.end() ? std::string_view() : trimmed(found->second);
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (c == b[j - 1] ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

/// Variables of the emulator and the tests, and those that usually name where Heddle is installed.
bool belongs_elsewhere(std::string_view name) {
  return name == "HEDDLE_EMULATE" || name.starts_with("HEDDLE_EMULATE_") ||
         name.starts_with("HEDDLE_TEST_") || name == "HEDDLE_HOME" || name == "HEDDLE_ROOT";
}

}  // namespace

abi::Tuning Settings::tuning() const {
  abi::Tuning result{};
  const auto limit = [&](AlgorithmChoice serves, uint32_t tuned) {
    if (algorithm == AlgorithmChoice::automatic) return tuned;
    return algorithm == serves ? fields::kLargestCrossover : 0;
  };
  for (size_t scope = 0; scope < abi::kTunedScopes; ++scope) {
    result.mailbox[scope] = limit(AlgorithmChoice::one_shot, mailbox_limit[scope]);
    result.one_shot[scope] = limit(AlgorithmChoice::one_shot, one_shot_limit[scope]);
    result.two_shot[scope] = limit(AlgorithmChoice::two_shot, two_shot_limit[scope]);
  }
  result.fabric = fabric_threshold;
  result.pull = limit(AlgorithmChoice::pull, pull_limit);
  return result;
}

abi::Tuning Settings::stream_tuning(int members) const {
  abi::Tuning result = tuning();
  if (members != 2 || algorithm != AlgorithmChoice::automatic) return result;
  const uint64_t counted = std::min<uint64_t>(uint64_t{pair_limit} * abi::kLeastCountedMembers, UINT32_MAX);
  for (uint32_t* limit : {&result.mailbox[abi::kTunedScopes - 1], &result.one_shot[abi::kTunedScopes - 1]})
    *limit = std::max(*limit, static_cast<uint32_t>(counted));
  return result;
}

void ParsedSettings::check() const {
  if (!refusal.empty()) throw Error(Status::invalid_value, refusal);
}

ParsedSettings parse_settings(const Configuration& configuration) {
  ParsedSettings parsed;
  for_each_setting([&](const Setting& setting) {
    // The first that is set and valid counts: Heddle's variable, then NVSHMEM's, then the default.
    for (const char* name : {setting.name, setting.alias.name}) {
      const std::string_view typed = lookup(configuration, name);
      if (typed.empty()) continue;
      const std::string text = name == setting.name ? std::string(typed) : setting.alias.translate(typed);
      if (text.empty()) continue;
      if (setting.field.read(parsed.settings, text)) return;
      if (!parsed.refusal.empty()) continue;
      parsed.refusal = fmt::format("{}=\"{:.80}\"{} is not valid. It takes {}.", name, typed,
                                   configuration.origin_of(name), setting.field.takes);
    }
    setting.field.read(parsed.settings, setting.default_value);
  });
  // Whoever has placed the end of an algorithm means it to end there.
  const auto is_set = [&](const char* name) { return !lookup(configuration, name).empty(); };
  parsed.settings.fabric_threshold_is_set = is_set("HEDDLE_FABRIC_THRESHOLD");
  parsed.settings.mailbox_limit_is_set = is_set("HEDDLE_MAILBOX_LIMIT");
  if (is_set("HEDDLE_TWO_SHOT_LIMIT") && !is_set("HEDDLE_PULL_LIMIT")) parsed.settings.pull_limit = 0;
  if ((is_set("HEDDLE_MAILBOX_LIMIT") || is_set("HEDDLE_ONE_SHOT_LIMIT")) && !is_set("HEDDLE_PAIR_LIMIT"))
    parsed.settings.pair_limit = 0;
  return parsed;
}

Settings read_settings(const Configuration& configuration) {
  ParsedSettings parsed = parse_settings(configuration);
  parsed.check();
  return std::move(parsed.settings);
}

std::vector<std::string> remarks_on_settings(const Configuration& configuration) {
  std::vector<std::string> remarks = configuration.remarks;
  for_each_setting([&](const Setting& setting) {
    const std::string_view typed = lookup(configuration, setting.name);
    if (const std::string doubt = setting.field.doubt(typed); !doubt.empty())
      remarks.push_back(
          fmt::format("{}={}{} {}", setting.name, typed, configuration.origin_of(setting.name), doubt));
  });
  for (const auto& [name, value] : configuration.variables) {
    if (!name.starts_with("HEDDLE_") || belongs_elsewhere(name)) continue;
    std::string_view nearest;
    size_t least = SIZE_MAX;
    for_each_setting([&, typed = normalised(name)](const Setting& setting) {
      const size_t distance = edit_distance(typed, normalised(setting.name));
      if (distance >= least) return;
      least = distance;
      nearest = setting.name;
    });
    if (nearest == name) continue;
    constexpr size_t kLikelyTypo = 3;
    remarks.push_back(fmt::format(
        "{}{} is not a setting and is ignored. {}", name, configuration.origin_of(name),
        least <= kLikelyTypo ? fmt::format("Did you mean {}?", nearest) : "heddle-info lists the settings."));
  }
  return remarks;
}

std::vector<SettingHelp> describe_settings(const Settings& settings) {
  std::vector<SettingHelp> all;
  for_each_setting([&](const Setting& setting) {
    all.push_back({setting.name, setting.field.takes, setting.default_value, setting.field.show(settings),
                   setting.meaning, setting.agreement == kEqual});
  });
  return all;
}

std::string settings_markdown() {
  const auto code = [](const char* text) { return *text == '\0' ? "unset" : fmt::format("`{}`", text); };
  std::string page;
  for (const Section& section : table()) {
    page += fmt::format("\n## {}\n\n| Setting | Default | Takes | Equal | Meaning |\n|---|---|---|---|---|\n",
                        section.title);
    for (const Setting& setting : section.settings) {
      page +=
          fmt::format("| `{}` | {} | {} | {} | {}{} |\n", setting.name, code(setting.default_value),
                      setting.field.takes, setting.agreement == kEqual ? "yes" : "no", setting.meaning,
                      setting.alias.name == nullptr ? "" : fmt::format(" Follows `{}`.", setting.alias.name));
    }
  }
  return page;
}

}  // namespace heddle::runtime
