// traced_program SCENARIO: jobs of three PEs whose traces trace_test.py reads.
#define HEDDLE_TRACE_KERNELS 1

#include <heddle/nvshmem.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <heddle/device.cuh>
#include <string_view>

#include "tests/support/launch.hpp"

__global__ void untraced_sync();

namespace {

using heddle::Block;
using heddle::Team;
using heddle::test::launch;

constexpr int kWorld = NVSHMEM_TEAM_WORLD;
constexpr size_t kFloats = 1 << 18;

int pe = -1;
float* a = nullptr;
float* b = nullptr;
uint64_t* word = nullptr;

__global__ void sums(int team, float* dst, const float* src, size_t count, int calls) {
  for (int i = 0; i < calls; ++i) heddle::reduce(Block{}, Team(team), dst, src, count);
}

__global__ void on_held_channel(float* dst, const float* src) {
  heddle::Channel channel(heddle::Warp{}, Team::world().on_channel(5));
  channel.barrier();
  dst[0] = channel.broadcast(src[0], 1);
  heddle::fcollect(channel, dst + 1, src, 2);
  const auto round = channel.round();
}

__global__ void await(uint64_t* signal, uint64_t value) {
  heddle::wait_until(signal, heddle::Compare::ge, value);
}

/// Brings the PEs in step, and then holds one back.
void with_late(int late_pe, int milliseconds) {
  cudaDeviceSynchronize();
  nvshmem_sync_all();
  if (pe == late_pe) usleep(milliseconds * 1000);
}

void start() {
  nvshmem_init();
  pe = nvshmem_my_pe();
  int gpus = 0;
  cudaGetDeviceCount(&gpus);
  cudaSetDevice(pe % gpus);
  word = static_cast<uint64_t*>(nvshmem_calloc(1, sizeof *word));
  a = static_cast<float*>(nvshmem_calloc(kFloats, sizeof *a));
  b = static_cast<float*>(nvshmem_calloc(kFloats, sizeof *b));
  launch({1, 64}, sums, kWorld, a, b, 4, 0);  // loads the module, which takes each PE another time
}

void replay_twice(cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  nvshmemx_float_fcollect_on_stream(kWorld, a, b, 8, stream);
  nvshmemx_putmem_on_stream(a + 100, b, 24, (pe + 1) % 3, stream);
  usleep(250'000);  // the trace's threads call CUDA meanwhile
  if (cudaStreamEndCapture(stream, &graph) != cudaSuccess) nvshmem_global_exit(3);
  cudaGraphInstantiateWithFlags(&executable, graph, 0);
  for (const int late_pe : {0, 1}) {
    with_late(late_pe, 300);
    cudaGraphLaunch(executable, stream);
  }
  cudaStreamSynchronize(stream);
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
}

void make_every_call() {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  with_late(2, 1500);
  launch({1, 64}, sums, kWorld, a, b, 4, 1);
  with_late(0, 300);
  launch({1, 64}, sums, kWorld, a, b, kFloats, 1);
  launch({1, 32}, on_held_channel, a, b);
  launch({1, 128}, untraced_sync);
  with_late(1, 300);
  nvshmemx_float_broadcast_on_stream(kWorld, a, b, 16, 2, stream);
  replay_twice(stream);
  with_late(1, 300);
  nvshmem_free(nvshmem_align(64, 64));

  if (pe == 0) launch({1, 64}, await, word, 1);
  if (pe == 1) usleep(300'000), nvshmem_uint64_p(word, 1, 0);
  cudaDeviceSynchronize();
  cudaStreamDestroy(stream);
}

/// PEs 0 and 1 have the handle that PE 2 has too, and then a later team has it.
void reuse_handles() {
  for (const int late_pe : {0, 1}) {
    nvshmem_team_t row = NVSHMEM_TEAM_INVALID;
    nvshmem_team_t column = NVSHMEM_TEAM_INVALID;
    nvshmem_team_split_2d(kWorld, 2, nullptr, 0, &row, nullptr, 0, &column);
    with_late(late_pe, 300);
    launch({1, 64}, sums, row, a, b, 4, 1);
    cudaDeviceSynchronize();
    nvshmem_team_destroy(column);
    nvshmem_team_destroy(row);
  }
}

void stall() {
  if (pe == 0) launch({1, 64}, sums, kWorld, a, b, 4, 1);
  if (pe == 1) nvshmem_barrier(NVSHMEMX_TEAM_NODE);
  if (pe == 2) launch({1, 1}, await, word, 1);
  cudaDeviceSynchronize();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view scenario = argc > 1 ? argv[1] : "";
  start();
  if (scenario == "every call") {
    make_every_call();
  } else if (scenario == "teams") {
    reuse_handles();
  } else {
    launch({1, 64}, sums, kWorld, a, b, 4, 50);
    cudaDeviceSynchronize();
  }
  if (scenario == "stall") stall();
  if (scenario == "fault") launch({1, 64}, sums, kWorld, a, pe == 1 ? nullptr : b, 4, 1);
  if (scenario == "exit") return 0;
  if (scenario == "kill") {
    sleep(1);
    if (pe == 0) (void)raise(SIGKILL);
  }
  if (scenario == "twice") {
    nvshmem_finalize();
    start();
  }
  nvshmem_finalize();
}
