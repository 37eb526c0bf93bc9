// NCCL's twin; see bench.cuh. On streams it makes NCCL's calls on symmetric windows. In kernels it has
// collectives that are put together from NCCL's device API, in these variants:
//   -ll, -lsa  through flagged lines, or by loads and stores between barriers
//   -held      with one object for all calls
// Needs NCCL 2.32. The label nccl-wide gives each call all of the PE's multiprocessors, where NCCL would size
// it for NVLink.
#include <nccl.h>
#include <nccl_device.h>

#include "bench.cuh"

namespace race {
namespace {

constexpr int kMostThreads = 512;

struct Job {
  ncclDevComm comm;
  ncclLLA2AHandle lines;
  ncclWindow_t src;
  ncclWindow_t dst;
};

/// 8 bytes a thread and a round. The counts are powers of two.
template <class Coop, Op kOp, bool kHeld>
__global__ void __launch_bounds__(kMostThreads)
    by_lines(const __grid_constant__ Job job, const float2* src, float2* dst, int n, int calls) {
  const Coop coop;
  const ncclTeam team = ncclTeamLsa(job.comm);
  const int thread = coop.thread_rank();
  const int pes = team.nRanks;
  for (int session = 0; session < (kHeld ? 1 : calls); ++session) {
    ncclLLA2ASession<Coop> lines(coop, job.comm, team, job.lines, 0, kMostThreads * pes);
    for (int i = 0; i < (kHeld ? calls : 1); ++i) {
      for (int first = 0; first < n; first += coop.size()) {
        const int count = min(n - first, coop.size());
        const int shift = 31 - __clz(count);
        if constexpr (kOp == kAllreduce) {
          if (thread < count) lines.bcast(team.rank * count + thread, src[first + thread]);
        } else {
          for (int k = thread; k < count * pes; k += coop.size()) {
            const int peer = k >> shift;
            const int at = k & (count - 1);
            lines.send(peer, team.rank * count + at, src[(kOp == kAllgather ? 0 : peer * n) + first + at]);
          }
        }
        if constexpr (kOp == kAllreduce || kOp == kReducescatter) {
          if (thread < count) {
            dst[first + thread] = lines.template recvReduce<8, float2>(
                thread, pes, count, [](float2 a) { return a; },
                [](float2 a, float2 b) { return float2{a.x + b.x, a.y + b.y}; });
          }
        } else {
          for (int k = thread; k < count * pes; k += coop.size())
            dst[(k >> shift) * n + first + (k & (count - 1))] = lines.template recv<float2>(k);
        }
        lines.endEpoch(coop);
      }
    }
  }
}

template <class Coop, Op kOp, bool kHeld>
__global__ void __launch_bounds__(kMostThreads)
    by_windows(const __grid_constant__ Job job, float* src, float* dst, int n, int calls) {
  const Coop coop;
  const ncclTeam team = ncclTeamLsa(job.comm);
  const size_t block = team.rank * sizeof(float) * n;
  const size_t slice = block / team.nRanks;
  for (int session = 0; session < (kHeld ? 1 : calls); ++session) {
    ncclLsaBarrierSession<Coop> barrier(coop, job.comm, ncclTeamTagLsa{}, 0);
    for (int i = 0; i < (kHeld ? calls : 1); ++i) {
      barrier.sync(coop, kOp == kSync ? cuda::memory_order_acquire : cuda::memory_order_acq_rel);
      if constexpr (kOp == kAllreduce)
        ncclLsaReduceSumCopy<float>(coop, job.src, slice, job.dst, slice, n / team.nRanks, team);
      if constexpr (kOp == kReducescatter) ncclLsaReduceSum<float>(coop, job.src, block, dst, n, team);
      if constexpr (kOp == kAllgather) ncclLsaCopy<float>(coop, src, job.dst, block, n, team);
      if constexpr (kOp != kSync && kOp != kBarrier) barrier.sync(coop, cuda::memory_order_acq_rel);
    }
  }
}

template <class Coop, bool kHeld, Op... kOps>
void line_rows(Bench& b, const Job& job, int threads, size_t bytes) {
  const auto row = [&](Op op, auto kernel) {
    b.kernel_row(kHeld ? "-ll-held" : "-ll", threads, {op, false, bytes}, [&](int calls) {
      b.launch(kernel, 1, threads, job, static_cast<float2*>(b.src), static_cast<float2*>(b.dst), bytes / 8,
               calls);
    });
  };
  (row(kOps, by_lines<Coop, kOps, kHeld>), ...);
}

template <class Coop, bool kHeld, Op... kOps>
void window_rows(Bench& b, const Job& job, int threads, size_t bytes) {
  const auto row = [&](Op op, auto kernel) {
    b.kernel_row(kHeld ? "-lsa-held" : "-lsa", threads, {op, false, bytes}, [&](int calls) {
      b.launch(kernel, 1, threads, job, static_cast<float*>(b.src), static_cast<float*>(b.dst), bytes / 4,
               calls);
    });
  };
  (row(kOps, by_windows<Coop, kOps, kHeld>), ...);
}

template <class Coop>
void sweep(Bench& b, const Job& job, int threads, size_t largest) {
  window_rows<Coop, true, kSync, kBarrier>(b, job, threads, 0);
  window_rows<Coop, false, kSync, kBarrier>(b, job, threads, 0);
  for (size_t bytes = 16; bytes <= largest; bytes *= 4) {
    if (bytes <= size_t{128} * threads) {
      line_rows<Coop, true, kAllreduce, kReducescatter, kAllgather, kAlltoall>(b, job, threads, bytes);
      line_rows<Coop, false, kAllreduce, kReducescatter, kAllgather, kAlltoall>(b, job, threads, bytes);
    }
    if (bytes >= 256) window_rows<Coop, true, kAllreduce, kReducescatter, kAllgather>(b, job, threads, bytes);
  }
}

ncclComm_t connect(const Bench& b) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  setenv("NCCL_GRAPH_MIXING_SUPPORT", "0", 0);  // makes captured calls quicker
  if (b.shares_gpu) {
    setenv("NCCL_MULTI_RANK_GPU_ENABLE", "1", 0);
    setenv("NCCL_NVLS_ENABLE", "0", 0);
    setenv("NCCL_CGA_CLUSTER_SIZE", "0", 0);  // with clusters, 8 PEs on one GPU stall
    config.maxCTAs = b.multiprocessors;       // more would not be resident at once
  }
  if (b.label == "nccl-wide") config.minCTAs = config.maxCTAs = std::min(b.multiprocessors, 64);

  ncclUniqueId id;
  if (b.pe == 0) MUST(ncclGetUniqueId(&id));
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  ncclComm_t comm = nullptr;
  MUST(ncclCommInitRankConfig(&comm, b.pes, id, b.pe, &config));
  ncclCommProperties_t properties = NCCL_COMM_PROPERTIES_INITIALIZER;
  MUST(ncclCommQueryProperties(comm, &properties));
  MUST(!properties.deviceApiSupport);  // else the windows would be ignored
  return comm;
}

Job make_job(Bench& b, ncclComm_t comm) {
  Job job{};
  MUST(ncclMemAlloc(&b.src, kLargest * b.pes));
  MUST(ncclMemAlloc(&b.dst, kLargest * b.pes));
  MUST(ncclCommWindowRegister(comm, b.src, kLargest * b.pes, &job.src, NCCL_WIN_COLL_SYMMETRIC));
  MUST(ncclCommWindowRegister(comm, b.dst, kLargest * b.pes, &job.dst, NCCL_WIN_COLL_SYMMETRIC));
  ncclDevResourceRequirements lines;
  MUST(ncclLLA2ACreateRequirement(1, ncclLLA2ACalcSlots(kMostThreads * b.pes, 8), &job.lines, &lines));
  ncclDevCommRequirements needs = NCCL_DEV_COMM_REQUIREMENTS_INITIALIZER;
  needs.lsaBarrierCount = 1;
  needs.resourceRequirementsList = &lines;
  MUST(ncclDevCommCreate(comm, &needs, &job.comm));
  return job;
}

void enqueue(const Bench& b, ncclComm_t comm, Call c) {
  const ncclDataType_t type = c.bf16 ? ncclBfloat16 : ncclFloat;
  if (c.op == kAllreduce) MUST(ncclAllReduce(b.src, b.dst, c.count(), type, ncclSum, comm, b.stream));
  if (c.op == kInPlace) MUST(ncclAllReduce(b.dst, b.dst, c.count(), type, ncclSum, comm, b.stream));
  if (c.op == kReducescatter) MUST(ncclReduceScatter(b.src, b.dst, c.count(), type, ncclSum, comm, b.stream));
  if (c.op == kAllgather) MUST(ncclAllGather(b.src, b.dst, c.count(), type, comm, b.stream));
  if (c.op == kAlltoall) MUST(ncclAlltoAll(b.src, b.dst, c.count(), type, comm, b.stream));
  if (c.op == kBroadcast) MUST(ncclBroadcast(b.src, b.dst, c.count(), type, 0, comm, b.stream));
}

void run_rows(Bench& b) {
  ncclComm_t comm = connect(b);
  b.on_stall = [&] { ncclCommAbort(comm); };
  Job job = make_job(b, comm);
  sweep<ncclCoopWarp>(b, job, 32, 16 << 10);
  sweep<ncclCoopCta>(b, job, kMostThreads, 1 << 20);
  b.stream_rows([&](Call c) { enqueue(b, comm, c); });

  MUST(ncclDevCommDestroy(comm, &job.comm));
  MUST(ncclCommWindowDeregister(comm, job.src));
  MUST(ncclCommWindowDeregister(comm, job.dst));
  MUST(ncclCommDestroy(comm));
}

}  // namespace
}  // namespace race

int main(int argc, char** argv) {
  race::Bench bench(argc, argv);
  race::run_rows(bench);
  MPI_Finalize();
  return bench.failed ? 1 : 0;
}
