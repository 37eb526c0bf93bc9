// The main of every suite that runs as a job: each PE runs the same tests in the same order.
#include <gtest/gtest.h>
#include <nvshmem_host.h>

#include <cstdio>
#include <cstdlib>

#include "tests/support/job.hpp"
#include "tests/support/pe.hpp"

namespace heddle::test {
namespace {

/// Prints this PE's failures under its number and then ends the job, since the other PEs would wait for ever
/// in the calls that this one skips.
class FailureListener : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& test) override {
    name_ = std::string(test.test_suite_name()) + "." + test.name();
  }

  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    std::fprintf(stderr, "[  FAILED  ] %s on PE %d of %d\n%s:%d: %s\n", name_.c_str(), nvshmem_my_pe(),
                 nvshmem_n_pes(), result.file_name() == nullptr ? "" : result.file_name(),
                 result.line_number(), result.message());
    if (result.fatally_failed() || ++failures_ == kMostFailures) end_job();
  }

  void OnTestEnd(const testing::TestInfo& /*test*/) override {
    if (failures_ > 0) end_job();
  }

  static void end_job() {
    std::fflush(nullptr);
    nvshmem_global_exit(EXIT_FAILURE);
  }

  static constexpr int kMostFailures = 5;
  std::string name_;
  int failures_ = 0;
};

int run_tests() {
  testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  testing::TestEventListeners& listeners = tests.listeners();
  if (nvshmem_my_pe() != 0) {
    delete listeners.Release(listeners.default_result_printer());
    delete listeners.Release(listeners.default_xml_generator());
  }
  listeners.Append(new FailureListener);
  const int status = RUN_ALL_TESTS();
  nvshmem_finalize();

  if (status != 0 || GTEST_FLAG_GET(list_tests)) return status;
  if (tests.test_to_run_count() == 0) {
    std::fputs("The filter matches no test.\n", stderr);
    return EXIT_FAILURE;
  }
  return tests.successful_test_count() == 0 ? kSkipped : EXIT_SUCCESS;
}

}  // namespace
}  // namespace heddle::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  return heddle::test::join_job() ? heddle::test::run_tests() : heddle::test::kSkipped;
}
