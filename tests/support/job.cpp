#include "tests/support/job.hpp"

#include <unistd.h>

#include <cstdlib>
#include <stdexcept>

namespace heddle::test {

bool full() { return number("HEDDLE_TEST_FULL", 0) != 0; }

bool emulated() { return HEDDLE_TEST_EMULATED != 0; }

uint64_t seed() { return number("HEDDLE_TEST_SEED", 1); }

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

uint64_t number(const char* name, uint64_t fallback) {
  const std::string text = variable(name);
  if (text.empty()) return fallback;
  char* end = nullptr;
  const uint64_t value = std::strtoull(text.c_str(), &end, 0);
  if (*end != '\0' || text.find('-') != std::string::npos) {
    throw std::invalid_argument(std::string(name) + "=" + text + " is not a whole number");
  }
  return value;
}

void check(cudaError_t status, const char* what) {
  if (status != cudaSuccess) throw std::runtime_error(std::string(what) + ": " + cudaGetErrorString(status));
}

void sleep_for_microseconds(uint32_t microseconds) { usleep(microseconds); }

}  // namespace heddle::test
