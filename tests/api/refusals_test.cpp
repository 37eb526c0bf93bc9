// Bad one-sided arguments end the job with their cause, from kernels, the host and streams alike.
// The program starts itself as a job of one PE for each mistake.
#include <nvshmem_host.h>

#include <string>

#include "tests/api/calls.hpp"
#include "tests/support/child_job.hpp"
#include "tests/support/job.hpp"

namespace heddle::test {
namespace {

struct Mistake {
  const char* cause;
  void (*spoil)(Move&);
  std::vector<Scope> scopes{Scope::warp, Scope::host};
};

char pageable[64];
const char* program = nullptr;

std::vector<Mistake> mistakes() {
  return {
      {"PE -1 is out of range", [](Move& m) { m.pe = -1; }},
      {"overlap", [](Move& m) { m.src = static_cast<char*>(m.dst) + 4; }},
      {"past the end", [](Move& m) { m.count = (size_t{1} << 62) + 1; }},
      {"11 is not a signal operator", [](Move& m) { m.signal_op = 11; }},
      {"not aligned to 8 bytes",
       [](Move& m) { m.signal = reinterpret_cast<uint64_t*>(reinterpret_cast<char*>(m.signal) + 4); }},
      {"0x0 is a null pointer", [](Move& m) { m.signal = nullptr; }, {Scope::warp}},
      {"outside the symmetric heap", [](Move& m) { m.signal = nullptr; }, {Scope::host}},
      {"symmetric heap",
       [](Move& m) {
         m.verb = Verb::iget;
         m.src_stride = -(ptrdiff_t{1} << 30);
       }},
      // The distance to the last element wraps to 0.
      {"Check the count",
       [](Move& m) {
         m.verb = Verb::iput;
         m.count = 5;
         m.dst_stride = ptrdiff_t{1} << 60;
       }},
      {"source is null", [](Move& m) { m.src = nullptr; }, {Scope::host}},
      {"pageable host memory",
       [](Move& m) {
         m.verb = Verb::iput;
         m.src = pageable;
         m.dst_stride = 2;
       },
       {Scope::stream}},
  };
}

/// An index past the list makes no mistake.
int commit(size_t index, Scope scope) {
  nvshmem_init();
  check(cudaSetDevice(0), "cudaSetDevice");
  auto* const words = static_cast<uint64_t*>(nvshmem_calloc(64, sizeof(uint64_t)));
  Move move{.verb = Verb::put_signal,
            .width = 4,
            .dst = words + 16,
            .src = words + 32,
            .count = 4,
            .signal = words,
            .signal_op = NVSHMEM_SIGNAL_SET};
  if (index < mistakes().size()) mistakes()[index].spoil(move);
  issue(scope, move);
  nvshmem_finalize();
  return 0;
}

Outcome run_mistake(size_t index, Scope scope) {
  return run_job(
      {.command = {program, "commit", std::to_string(index), std::to_string(static_cast<int>(scope))}});
}

TEST(Refusals, TheUnspoiltCallIsAccepted) {
  EXPECT_TRUE(ended_with(run_mistake(mistakes().size(), Scope::warp), 0));
}

TEST(Refusals, EachMistakeIsNamed) {
  const std::vector<Mistake> all = mistakes();
  for (size_t index = 0; index < all.size(); ++index) {
    for (const Scope scope : all[index].scopes) {
      EXPECT_TRUE(ended_with(run_mistake(index, scope), kAnyFailure, {all[index].cause, "PE 0"}));
    }
  }
}

}  // namespace
}  // namespace heddle::test

int main(int argc, char** argv) {
  if (argc == 4 && argv[1] == std::string("commit")) {
    return heddle::test::commit(std::stoul(argv[2]), static_cast<heddle::test::Scope>(std::stoi(argv[3])));
  }
  heddle::test::program = argv[0];
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
