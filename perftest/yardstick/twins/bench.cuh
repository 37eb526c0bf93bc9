// The method that the twins share. A twin is this benchmark, written to one library's public API.
//
// Usage of a twin: PROGRAM LABEL [WORD]..., where the words name the modes and operations to run (default:
// all). Prints CSV: library,mode,op,type,pes,bytes,us,check. For allgather, reducescatter and alltoall,
// `bytes` is one PE's block. A row is the median of five repetitions, each the slowest PE's mean over
// back-to-back calls, each on fresh inputs with a poisoned destination that is then checked in full.
#pragma once

#include <cuda_bf16.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

#define MUST(call)                                                                 \
  do {                                                                             \
    if (const int status_ = static_cast<int>(call)) {                              \
      std::fprintf(stderr, "%s:%d: %s: %d\n", __FILE__, __LINE__, #call, status_); \
      MPI_Abort(MPI_COMM_WORLD, 2);                                                \
    }                                                                              \
  } while (0)

namespace race {

enum Op { kAllreduce, kInPlace, kReducescatter, kAllgather, kAlltoall, kBroadcast, kSync, kBarrier };
inline const std::vector<std::string> kOps{"allreduce", "inplace",   "reducescatter", "allgather",
                                           "alltoall",  "broadcast", "sync",          "barrier"};
/// mixed: a graph in which an empty kernel of the user's precedes each call. warp, block: calls in a kernel.
inline const std::vector<std::string> kModes{"eager", "graph", "mixed", "warp", "block"};
inline constexpr size_t kLargest = size_t{64} << 20;

struct Call {
  Op op;
  bool bf16;
  size_t bytes;

  __host__ __device__ size_t count() const { return bytes / (bf16 ? 2 : 4); }
  __device__ size_t inputs(int pes) const {
    return count() * (op == kReducescatter || op == kAlltoall ? pes : 1);
  }
  __device__ size_t outputs(int pes) const {
    return count() * (op == kAllgather || op == kAlltoall ? pes : 1);
  }
};

/// Below 32, so that sums over 8 PEs are exact in bf16, in any order.
__device__ inline float input(int pe, size_t i, unsigned salt) {
  return static_cast<float>(((static_cast<unsigned>(i) + pe * 40503U + salt * 977U) * 2654435761U) >> 27);
}

template <class T>
__global__ void fill(Call c, T* src, T* dst, int pe, int pes, unsigned salt) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < c.inputs(pes) || i < c.outputs(pes);
       i += gridDim.x * blockDim.x) {
    if (i < c.inputs(pes)) src[i] = input(pe, i, salt);
    if (i < c.outputs(pes)) dst[i] = c.op == kInPlace ? input(pe, i, salt) : -1.0F;
  }
}

__device__ inline float expected(Call c, unsigned i, int pe, int pes, unsigned salt) {
  const auto n = static_cast<unsigned>(c.count());
  if (c.op == kAlltoall) return input(i / n, pe * n + i % n, salt);
  if (c.op == kAllgather) return input(i / n, i % n, salt);
  if (c.op == kBroadcast) return input(0, i, salt);
  float sum = 0;
  for (int from = 0; from < pes; ++from) sum += input(from, c.op == kReducescatter ? pe * n + i : i, salt);
  return sum;
}

template <class T>
__global__ void check(Call c, const T* dst, int pe, int pes, unsigned salt, int* wrong) {
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < c.outputs(pes); i += gridDim.x * blockDim.x)
    if (static_cast<float>(dst[i]) != expected(c, i, pe, pes, salt)) *wrong = 1;
}

static __global__ void users_kernel() {}

class Bench {
 public:
  int pe = 0;
  int pes = 0;
  int multiprocessors = 0;  ///< this PE's share
  bool shares_gpu = false;
  bool failed = false;
  std::string label;
  cudaStream_t stream = nullptr;

  // For the twin to set.
  void* src = nullptr;  ///< this and the next: `largest * pes` bytes
  void* dst = nullptr;
  size_t largest = kLargest;  ///< of a stream row
  bool bf16_only = false;
  std::function<void()> on_stall = [] {};

  Bench(int argc, char** argv)
      : label(argc > 1 ? argv[1] : ""), words_(argv + std::min(argc, 2), argv + argc) {
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &pe);
    MPI_Comm_size(MPI_COMM_WORLD, &pes);
    int gpus = 0;
    MUST(cudaGetDeviceCount(&gpus));
    MUST(cudaSetDevice(pe % gpus));
    MUST(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, pe % gpus));
    shares_gpu = pes > gpus;
    if (shares_gpu) multiprocessors = std::min(multiprocessors, 128 * gpus / pes);
    MUST(cudaMalloc(&wrong_, sizeof *wrong_));
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    MUST(cudaEventCreate(&start_));
    MUST(cudaEventCreate(&stop_));
  }

  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), unsigned blocks, unsigned threads,
              Arguments... arguments) const {
    const cudaLaunchConfig_t config{blocks, threads, 0, stream, nullptr, 0};
    MUST(cudaLaunchKernelEx(&config, kernel, arguments...));
  }

  /// `enqueue` puts one collective on the stream.
  void stream_rows(const std::function<void(Call)>& enqueue, Op last = kBroadcast) {
    for (const std::string mode : {"graph", "eager", "mixed"}) {
      for (int op = kAllreduce; op <= last; ++op) {
        for (const bool bf16 : {true, false}) {
          const bool has_floats = !bf16_only && (op == kAllreduce || op == kReducescatter);
          const bool has_mode = mode != "mixed" || (op == kAllreduce && bf16);
          if (!(bf16 || has_floats) || !has_mode || !wanted(mode, kModes) || !wanted(kOps[op], kOps))
            continue;
          for (size_t bytes = 16; bytes <= largest; bytes *= 4)
            stream_row(mode, {static_cast<Op>(op), bf16, bytes}, enqueue);
        }
      }
    }
  }

  /// `run(calls)` starts one kernel of so many threads, which makes so many calls.
  void kernel_row(const std::string& variant, int threads, Call c, const std::function<void(int)>& run) {
    const std::string mode = threads == 32 ? "warp" : "block";
    if (!wanted(mode, kModes) || !wanted(kOps[c.op], kOps)) return;
    MUST(cudaMemsetAsync(wrong_, 0, sizeof *wrong_, stream));
    const Work once = [&] { run(1); };
    const Work eight = [&] { run(8); };
    const int calls = std::clamp(static_cast<int>(3000 * 8 / repetition(c, once, eight, true)), 4, 2000);
    report(label + variant, mode, c, calls, once, [&] { run(calls); });
  }

 private:
  using Work = std::function<void()>;

  bool wanted(const std::string& word, const std::vector<std::string>& kind) const {
    return std::count(words_.begin(), words_.end(), word) != 0 ||
           std::find_first_of(words_.begin(), words_.end(), kind.begin(), kind.end()) == words_.end();
  }

  void wait() const {
    constexpr double kMostSeconds = 4;
    const double begun = MPI_Wtime();
    while (cudaStreamQuery(stream) == cudaErrorNotReady) {
      if (MPI_Wtime() - begun < kMostSeconds) continue;
      std::fprintf(stderr, "PE %d stalled\n", pe);
      on_stall();
      std::exit(3);
    }
    MUST(cudaStreamSynchronize(stream));
  }

  template <class T>
  void run_between_fill_and_check(Call c, const Work& gate, const Work& timed, bool checked) {
    const auto blocks = static_cast<unsigned>(std::min<size_t>(c.bytes / 256 + 1, 8 * multiprocessors));
    launch(fill<T>, blocks, 256, c, static_cast<T*>(src), static_cast<T*>(dst), pe, pes, ++salt_);
    wait();
    MPI_Barrier(MPI_COMM_WORLD);
    gate();
    MUST(cudaEventRecord(start_, stream));
    timed();
    MUST(cudaEventRecord(stop_, stream));
    if (checked) launch(check<T>, blocks, 256, c, static_cast<const T*>(dst), pe, pes, salt_, wrong_);
    wait();
  }

  /// Microseconds that `timed` takes on the slowest PE. `gate` runs before it, and brings the PEs in step.
  float repetition(Call c, const Work& gate, const Work& timed, bool checked) {
    if (c.bf16) run_between_fill_and_check<__nv_bfloat16>(c, gate, timed, checked);
    if (!c.bf16) run_between_fill_and_check<float>(c, gate, timed, checked);
    float ms = 0;
    MUST(cudaEventElapsedTime(&ms, start_, stop_));
    MPI_Allreduce(MPI_IN_PLACE, &ms, 1, MPI_FLOAT, MPI_MAX, MPI_COMM_WORLD);
    return ms * 1000;
  }

  void report(const std::string& library, const std::string& mode, Call c, int calls, const Work& gate,
              const Work& timed) {
    std::array<float, 5> us{};
    // Repeated sums in place overflow, so only their first call has been checked.
    for (float& time : us) time = repetition(c, gate, timed, c.op != kInPlace) / static_cast<float>(calls);
    std::sort(us.begin(), us.end());
    int wrong = 0;
    MUST(cudaMemcpy(&wrong, wrong_, sizeof wrong, cudaMemcpyDeviceToHost));
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    failed |= wrong != 0;
    if (pe != 0) return;
    std::printf("%s,%s,%s,%s,%d,%zu,%.3f,%s\n", library.c_str(), mode.c_str(), kOps[c.op].c_str(),
                c.bf16 ? "bf16" : "float", pes, c.bytes, us[2], wrong != 0 ? "WRONG" : "ok");
    std::fflush(stdout);
  }

  void stream_row(const std::string& mode, Call c, const std::function<void(Call)>& enqueue) {
    MUST(cudaMemsetAsync(wrong_, 0, sizeof *wrong_, stream));
    const Work nothing = [] {};
    const Work once = [&] { enqueue(c); };
    repetition(c, nothing, once, true);
    const int calls = std::clamp(static_cast<int>(2000 / repetition(c, once, once, false)), 2, 100);
    const Work many = [&] {
      for (int i = 0; i < calls; ++i) {
        if (mode == "mixed") launch(users_kernel, 1, 32);
        enqueue(c);
      }
    };
    if (mode == "eager") return report(label, mode, c, calls, once, many);

    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    many();
    MUST(cudaStreamEndCapture(stream, &graph));
    MUST(cudaGraphInstantiate(&executable, graph));
    const Work replay = [&] { MUST(cudaGraphLaunch(executable, stream)); };
    report(label, mode, c, calls, replay, replay);
    MUST(cudaGraphExecDestroy(executable));
    MUST(cudaGraphDestroy(graph));
  }

  std::vector<std::string> words_;
  int* wrong_ = nullptr;
  unsigned salt_ = 0;
  cudaEvent_t start_ = nullptr;
  cudaEvent_t stop_ = nullptr;
};

}  // namespace race
