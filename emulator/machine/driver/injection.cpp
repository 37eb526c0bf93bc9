#include "emulator/machine/driver/injection.hpp"

#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <heddle_emulator/inspection.hpp>
#include <vector>

#include "emulator/execution.hpp"
#include "emulator/machine.hpp"
#include "emulator/machine/model.hpp"

namespace heddle::emulator::machine {
namespace {

constexpr int kDefaultFabricCode = 1;

struct Rule {
  std::string name;
  int nth = 1;
  bool onward = true;
  int pe = -1;
  int device = -1;
  bool fabric_handle = false;
  int status = 0;
  int delay_ms = 0;
  int matches = 0;
};

[[noreturn]] void reject(const std::string& what) {
  fatal(
      words("HEDDLE_EMULATE_FAIL: ", what,
            ". A rule is NAME[,nth=N|nth=N+][,pe=P][,device=D][,handle=fabric][,error=NAME|CODE][,delay=MS], "
            "where NAME is a driver call, any or fabric; ';' separates rules."));
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    std::string part = normalized(text.substr(0, end));
    if (!part.empty()) parts.push_back(std::move(part));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

int parse_number(const std::string& text, int lowest, int highest = 1'000'000'000) {
  int number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc{} || stop != end || number < lowest || number > highest) {
    reject(words("'", text, "' is not a whole number from ", lowest, " to ", highest));
  }
  return number;
}

int parse_status(const std::string& text) {
  for (int status = 1; status <= CUDA_ERROR_UNKNOWN; ++status) {
    const char* name = status_name(status);
    if (name != nullptr && (normalized(name) == text || normalized(name) == "cuda_error_" + text))
      return status;
  }
  return parse_number(text, 1, CUDA_ERROR_UNKNOWN);
}

void parse_option(Rule& rule, const std::string& option) {
  const std::vector<std::string> pair = split(option, '=');
  if (pair.size() != 2) reject(words("'", option, "' is not KEY=VALUE"));
  const std::string& key = pair[0];
  const std::string& value = pair[1];
  if (key == "nth") {
    rule.onward = value.back() == '+';
    rule.nth = parse_number(value.substr(0, value.size() - (rule.onward ? 1 : 0)), 1);
  } else if (key == "pe") {
    rule.pe = parse_number(value, 0);
  } else if (key == "device") {
    rule.device = parse_number(value, 0, kMaxDevices - 1);
  } else if (key == "handle" && value == "fabric") {
    rule.fabric_handle = true;
  } else if (key == "error") {
    rule.status = rule.name == kFabricOperation ? parse_number(value, 1, 255) : parse_status(value);
  } else if (key == "delay") {
    rule.delay_ms = parse_number(value, 1, 3'600'000);
  } else {
    reject(words("'", option, "' is not an option"));
  }
}

std::vector<Rule> parse_rules(const char* text) {
  std::vector<Rule> rules;
  for (const std::string& line : split(text != nullptr ? text : "", ';')) {
    const std::vector<std::string> fields = split(line, ',');
    Rule& rule = rules.emplace_back();
    rule.name = fields.empty() ? line : fields[0];
    const bool fabric = rule.name == kFabricOperation;
    if (!fabric && rule.name != "any" && !is_entry_point(rule.name)) {
      reject(words("the emulated driver has no call '", rule.name, "'"));
    }
    for (size_t i = 1; i < fields.size(); ++i) parse_option(rule, fields[i]);
    if (rule.status == 0 && rule.delay_ms == 0) {
      rule.status = fabric ? kDefaultFabricCode : static_cast<int>(CUDA_ERROR_OUT_OF_MEMORY);
    }
  }
  return rules;
}

struct Injector {
  std::mutex mutex;
  std::vector<Rule> rules = parse_rules(std::getenv("HEDDLE_EMULATE_FAIL"));
  uint64_t calls = 0;
  uint64_t failures = 0;
};

Injector& injector() {
  static auto* const instance = new Injector;  // outlives the threads that still call at exit
  return *instance;
}

/// A failed release can only leak, which says nothing about the caller, so `any` passes over those.
bool counts_as_any(std::string_view name) {
  const auto holds = [&](const char* part) { return name.find(part) != std::string_view::npos; };
  const auto verbs = {"Release", "Free", "Unmap", "Unbind", "Unregister", "Destroy", "PopCurrent"};
  return name != kFabricOperation && std::none_of(verbs.begin(), verbs.end(), holds);
}

bool selects(const Rule& rule, const Call& call) {
  const int device = call.device >= 0 ? call.device : current_device();
  const bool named =
      rule.name == "any" ? counts_as_any(call.name) : strcasecmp(rule.name.c_str(), call.name) == 0;
  return named && (rule.pe < 0 || rule.pe == model().pe) && (rule.device < 0 || rule.device == device) &&
         (!rule.fabric_handle || call.fabric_handle);
}

}  // namespace

int injected_status(const Call& call) {
  Injector& state = injector();
  int status = 0;
  int delay_ms = 0;
  {
    const std::scoped_lock lock(state.mutex);
    if (counts_as_any(call.name)) ++state.calls;
    for (Rule& rule : state.rules) {
      if (!selects(rule, call)) continue;
      ++rule.matches;
      if (rule.matches < rule.nth || (rule.matches > rule.nth && !rule.onward)) continue;
      delay_ms = std::max(delay_ms, rule.delay_ms);
      if (status == 0) status = rule.status;
    }
    if (status != 0) ++state.failures;
  }
  if (delay_ms > 0) usleep(static_cast<useconds_t>(delay_ms) * 1000);
  return status;
}

}  // namespace heddle::emulator::machine

namespace heddle::emulator {

void inject(const char* rules) {
  std::vector<machine::Rule> parsed = machine::parse_rules(rules);
  machine::Injector& state = machine::injector();
  const std::scoped_lock lock(state.mutex);
  state.rules = std::move(parsed);
  state.calls = 0;
  state.failures = 0;
}

uint64_t injected_failures() {
  const std::scoped_lock lock(machine::injector().mutex);
  return machine::injector().failures;
}

uint64_t driver_calls() {
  const std::scoped_lock lock(machine::injector().mutex);
  return machine::injector().calls;
}

}  // namespace heddle::emulator
