#include <cstdlib>
#include <cstring>

#include "tests/machine/bench.hpp"

int main(int argc, char** argv) {
  // Death tests and peers start this program again, and may ask for another machine.
  if (std::getenv("HEDDLE_TEST_KEEP_MACHINE") == nullptr) {
    setenv("HEDDLE_TEST_KEEP_MACHINE", "1", 1);
    setenv("HEDDLE_EMULATE", "nvl72", 1);
    setenv("HEDDLE_EMULATE_GPUS", "8", 1);
    setenv("HEDDLE_EMULATE_MEMORY", " 8GiB ", 1);
    unsetenv("HEDDLE_EMULATE_MULTICAST_SLOTS");
    unsetenv("HEDDLE_EMULATE_FAIL");
  }
  if (argc == 3 && std::strcmp(argv[1], "--peer") == 0) return heddle::test::run_peer(argv[2]);
  testing::InitGoogleTest(&argc, argv);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  return RUN_ALL_TESTS();
}
