#include "emulator/kernels/process.hpp"

#include <unistd.h>

#include <atomic>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "emulator/execution.hpp"
#include "heddle_emulator/thread_hooks.hpp"

namespace heddle::emulator {
namespace {

constexpr int kFatalStatus = 70;

std::atomic<int> first_error;

}  // namespace

int launcher_rank() {
  for (const char* name : {"PMIX_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID", "RANK"}) {
    if (const char* text = std::getenv(name)) return static_cast<int>(std::strtol(text, nullptr, 10));
  }
  return 0;
}

uint64_t number_setting(const char* name, uint64_t fallback, uint64_t lowest, uint64_t highest) {
  const char* setting = std::getenv(name);
  std::string_view text = setting != nullptr ? setting : "";
  const size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return fallback;
  text = text.substr(first, text.find_last_not_of(" \t") + 1 - first);
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  if (hexadecimal) text.remove_prefix(2);

  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, hexadecimal ? 16 : 10);
  if (error != std::errc{} || end != text.end() || value < lowest || value > highest) {
    fatal(std::string(name) + "=" + setting + " is not a whole number from " + std::to_string(lowest) +
          " to " + std::to_string(highest) + ".");
  }
  return value;
}

void fatal(const std::string& message) {
  std::fflush(stdout);
  std::fprintf(stderr, "heddle emulator: %s\n", message.c_str());
  // Kernels are still running, so no destructor may.
  _exit(kFatalStatus);
}

int multiprocessors() {
  static const auto count = static_cast<int>(number_setting("HEDDLE_EMULATE_SMS", 16, 1, 256));
  return count;
}

uint64_t process_seed() {
  static const uint64_t seed =
      Random(number_setting("HEDDLE_EMULATE_SEED", 1, 0, UINT64_MAX))() + launcher_rank();
  return Random(seed)();
}

uint64_t nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int sticky_error() { return first_error.load(); }

void raise_sticky_error(int error) {
  int none = 0;
  first_error.compare_exchange_strong(none, error);
}

void clear_sticky_error() { first_error = 0; }

}  // namespace heddle::emulator
