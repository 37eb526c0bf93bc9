#include "emulator/machine/model.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "emulator/execution.hpp"
#include "emulator/machine/words.hpp"

namespace heddle::emulator::machine {
namespace {

/// About an H100's 79.2 GiB. A round size would hide faults in code that aligns or divides it.
constexpr uint64_t kDefaultMemoryBytes = uint64_t{81'110} << 20;
static_assert(kDefaultMemoryBytes % kGranularity == 0);

std::string setting(const char* name) {
  const char* text = std::getenv(name);
  return normalized(text != nullptr ? text : "");
}

bool switch_setting(const char* name, bool fallback) {
  const std::string text = setting(name);
  if (text.empty()) return fallback;
  if (text == "1" || text == "on" || text == "true" || text == "yes") return true;
  if (text == "0" || text == "off" || text == "false" || text == "no") return false;
  fatal(words(name, "=", text, " is not a switch. Use on or off."));
}

uint64_t memory_setting() {
  const std::string text = setting("HEDDLE_EMULATE_MEMORY");
  if (text.empty()) return kDefaultMemoryBytes;
  char* rest = nullptr;
  double bytes = std::strtod(text.c_str(), &rest);
  std::string unit = normalized(rest);
  const size_t power = unit.empty() ? std::string_view::npos : std::string_view("kmgt").find(unit[0]);
  if (power != std::string_view::npos) {
    bytes *= static_cast<double>(uint64_t{1024} << (10 * power));
    unit.erase(0, unit.substr(1) == "ib" ? 2 : 1);
  }
  const bool in_range = bytes >= kGranularity && bytes <= static_cast<double>(uint64_t{256} << 30);
  if (!in_range || !(unit.empty() || unit == "b")) {
    fatal(
        words("HEDDLE_EMULATE_MEMORY=", text, " is not a size from 2M to 256G. Write it like 512M or 1.5G."));
  }
  return static_cast<uint64_t>(bytes) / kGranularity * kGranularity;
}

Model read_model() {
  const std::string name = setting("HEDDLE_EMULATE");
  if (!name.empty() && name != "pcie" && name != "nvswitch" && name != "nvl72") {
    fatal(words("HEDDLE_EMULATE=", name, " names no machine. Use pcie, nvswitch or nvl72."));
  }
  const bool pcie = name == "pcie";
  const bool nvl72 = name == "nvl72";
  const char* switched = nvl72 ? "nvl72" : "nvswitch";
  return {
      .name = pcie ? "pcie" : switched,
      .multicast = !pcie,
      .fabric = nvl72,
      .own_endpoint = nvl72 && switch_setting("HEDDLE_EMULATE_OWN_ENDPOINT", true),
      .peer_atomics = switch_setting("HEDDLE_EMULATE_PEER_ATOMICS", true),
      .gpudirect = switch_setting("HEDDLE_EMULATE_GPUDIRECT", false),
      .driver_version = nvl72 ? 13030 : 13000,
      .devices = static_cast<int>(number_setting("HEDDLE_EMULATE_GPUS", 8, 0, kMaxDevices)),
      .multicast_slots = static_cast<int>(number_setting("HEDDLE_EMULATE_MULTICAST_SLOTS", 128, 0, 1 << 20)),
      .memory_bytes = memory_setting(),
      .pe = launcher_rank(),
  };
}

}  // namespace

const Model& model() {
  static const Model chosen = read_model();
  return chosen;
}

std::string normalized(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  std::string result(text.substr(first, text.find_last_not_of(" \t\r\n") + 1 - first));
  for (char& letter : result) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return result;
}

}  // namespace heddle::emulator::machine
