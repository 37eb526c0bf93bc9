// The host and stream forms: every name, graphs, and several streams.
#include <nvshmem_host.h>

#include "tests/collectives/driver/host_calls.hpp"
#include "tests/collectives/driver/probes.hpp"
#include "tests/collectives/driver/program.hpp"
#include "tests/collectives/driver/sizes.hpp"

namespace heddle::test {
namespace {

class Graph {
 public:
  explicit Graph(Program& program) : program_(program) {
    check(cudaStreamBeginCapture(program.stream(0), cudaStreamCaptureModeGlobal), "cudaStreamBeginCapture");
    program.enqueue(0);
    cudaGraph_t graph = nullptr;
    check(cudaStreamEndCapture(program.stream(0), &graph), "cudaStreamEndCapture");
    check(cudaGraphInstantiateWithFlags(&executable_, graph, 0), "cudaGraphInstantiate");
    check(cudaGraphDestroy(graph), "cudaGraphDestroy");
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() { cudaGraphExecDestroy(executable_); }

  /// With new inputs.
  testing::AssertionResult replay() {
    program_.load();
    check(cudaGraphLaunch(executable_, program_.stream(0)), "cudaGraphLaunch");
    return program_.verify();
  }

 private:
  Program& program_;
  cudaGraphExec_t executable_ = nullptr;
};

// This file is linked first, and this is its first test.
TEST(Graphs, CaptureAsTheVeryFirstCall) {
  if (any_program_made()) GTEST_SKIP() << "another test ran first";
  std::vector<Case> cases;
  for (const Kind kind : kAllKinds) cases.push_back({.kind = kind, .form = Form::stream, .count = 5});
  cases.push_back({.form = Form::stream, .count = 70001, .type = Type::i64, .op = Operator::min});
  Program program(cases);
  Graph graph(program);
  EXPECT_TRUE(graph.replay());
  EXPECT_TRUE(graph.replay());
}

TEST(Graphs, ReplaysWithNewInputsAndEagerCallsBetween) {
  Program captured({sized({.form = Form::stream}, Size::small),
                    {.kind = Kind::alltoall, .form = Form::warp},
                    sized({.kind = Kind::fcollect, .form = Form::stream}, Size::large)});
  Program eager({{.kind = Kind::broadcast, .form = Form::host, .count = 3}});
  Graph graph(captured);
  for (int replay = 0; replay < (!emulated() ? 1000 : (full() ? 100 : 12)); ++replay) {
    ASSERT_TRUE(graph.replay()) << "replay " << replay;
    if (replay % 3 == 0) {
      ASSERT_TRUE(eager.run()) << "after replay " << replay;
    }
  }
}

TEST(Graphs, ReplayAfterTheHeapGrew) {
  Program program(every_call({.form = Form::stream}));
  Graph graph(program);
  ASSERT_TRUE(graph.replay());
  const size_t before = snapshot(NVSHMEM_TEAM_WORLD).heap_bytes;
  void* more = nvshmem_malloc(before);
  ASSERT_GT(snapshot(NVSHMEM_TEAM_WORLD).heap_bytes, before);
  EXPECT_TRUE(graph.replay());
  nvshmem_free(more);
}

TEST(Streams, TwoTeamsInOppositeOrder) {
  const TestTeam teams[] = {TestTeam::world().duplicate(), TestTeam::world().duplicate()};
  for (const Kind kind : kAllKinds) {
    for (const bool many_blocks : {false, true}) {
      if (many_blocks && (synchronises(kind) || (!full() && kind != Kind::reduce))) continue;
      std::vector<Case> cases;
      for (const int stream : {0, 1}) {
        cases.push_back({.kind = kind, .form = Form::stream, .team = teams[stream], .stream = stream});
        if (many_blocks) cases.back().count = count_for_blocks(cases.back(), emulated() ? 3 : 48);
      }
      Program program(cases);
      program.load();
      program.enqueue(nvshmem_my_pe() % 2);
      program.enqueue(1 - nvshmem_my_pe() % 2);
      ASSERT_TRUE(program.verify());
    }
  }
}

TEST(Names, EveryTypeAndOperatorOnTheHostAndOnAStream) {
  EXPECT_TRUE(passes(cases_for(host_names(), full())));
}

}  // namespace
}  // namespace heddle::test
