// The device headers compile under NVRTC. Needs no GPU.
#include <cstdio>

#include "tests/linking/nvrtc.hpp"

int main() try {
  const std::string cubin = heddle::test::compile_at_run_time(
      "#define EVERY_FAMILY\n#define Real double\n#define Int long\n#include <loaded.cuh>", 90);
  return cubin.find("heddle_state_block") == std::string::npos ? 1 : 0;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
