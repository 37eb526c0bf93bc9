// heddle-perftest: see docs/perftest.md.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "perftest/sweep.hpp"

namespace {

/// Before init only the launcher knows.
bool is_first_pe() {
  for (const char* variable : {"PMIX_RANK", "PMI_RANK"}) {
    if (const char* rank = std::getenv(variable)) return std::string_view(rank) == "0";
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const heddle::perftest::Options options = heddle::perftest::parse_options(argc, argv);
    if (options.help.empty()) return heddle::perftest::run_sweep(options);
    if (is_first_pe()) std::fputs(options.help.c_str(), stdout);
    return 0;
  } catch (const std::invalid_argument& error) {
    // All PEs find the same fault. The others give the first time to say it, since any exit ends the job.
    if (is_first_pe()) {
      std::fprintf(stderr, "heddle-perftest: %s. See --help.\n", error.what());
    } else {
      sleep(2);
    }
    return 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "heddle-perftest: %s\n", error.what());
    return 1;
  }
}
