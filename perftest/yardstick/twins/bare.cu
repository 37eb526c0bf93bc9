// All-reduce protocols for streams, with no checks and no library: what a design can hope for. See bench.cuh.
// They sum bf16 on 2, 4 or 8 PEs, at sizes that are powers of two. Flags and lines are at system scope.
//
// one-shot, two-shot and the scratch variants touch only this PE's buffers, so they would serve ordinary
// memory.
#include <bit>
#include <cstdint>

#include "bench.cuh"

namespace race {
namespace {

constexpr int kThreads = 512;
constexpr int kBlocks = 128;
// Each PE's memory holds a channel for each block (an epoch, flags, two buffers of lines), and then these.
constexpr size_t kChannelBytes = 256 << 10;
constexpr size_t kScratchBytes = 4 << 20;
constexpr size_t kSrc = kBlocks * kChannelBytes;
constexpr size_t kDst = kSrc + kLargest;
constexpr size_t kScratch = kDst + kLargest;

struct Job {
  char* memory[8];
  int pe;

  template <class T>
  __device__ T* at(int owner, size_t offset) const {
    return reinterpret_cast<T*>(memory[owner] + offset);
  }
  template <class T>
  __device__ T* in_channel(int owner, size_t offset) const {
    return at<T>(owner, blockIdx.x * kChannelBytes + offset);
  }
  __device__ uint32_t& epoch() const { return *in_channel<uint32_t>(pe, 0); }
  __device__ uint32_t* flag(int owner, int sender) const {
    return in_channel<uint32_t>(owner, 128) + 8 * sender;
  }
  /// A line is two words, each 4 bytes of payload and the epoch.
  __device__ ulonglong2* lines(int owner, uint32_t epoch) const {
    return in_channel<ulonglong2>(owner, 4096) + (epoch & 1) * 8 * kThreads;
  }
};

#ifdef __CUDA_ARCH__
#define PTX(...) asm volatile(__VA_ARGS__ : "memory")
#else
#define PTX(...) static_cast<void>(0)
#endif

__device__ void post(ulonglong2* line, uint2 value, uint32_t epoch) {
  PTX("st.relaxed.sys.global.v2.b64 [%0], {%1, %2};" : : "l"(line), "l"(uint64_t{epoch} << 32 | value.x),
      "l"(uint64_t{epoch} << 32 | value.y));
}
__device__ bool peek(const ulonglong2* line, uint2& value, uint32_t epoch) {
  uint64_t low = 0;
  uint64_t high = 0;
  PTX("ld.relaxed.sys.global.v2.b64 {%0, %1}, [%2];" : "=l"(low), "=l"(high) : "l"(line));
  value = {static_cast<uint32_t>(low), static_cast<uint32_t>(high)};
  return (static_cast<uint32_t>(low >> 32) == epoch) & (static_cast<uint32_t>(high >> 32) == epoch);
}
/// Waits first: kernels that admit the next one before they wait pile up, and starve the PEs that share their
/// GPU.
__device__ void follow_stream() { PTX("griddepcontrol.wait; griddepcontrol.launch_dependents;" : :); }

/// The counter stands for a library's way into its slow path.
template <class Ready>
__device__ void wait_until(Ready ready) {
  for (uint32_t polls = 0; !ready() && ++polls < 1 << 16;) {
  }
}

/// Of bf16, in fp32.
template <int kCount, class Pack>
__device__ Pack sum_of(const Pack (&packs)[kCount]) {
  Pack result;
  for (size_t word = 0; word < sizeof(Pack) / 4; ++word) {
    float2 sum{};
    for (const Pack& pack : packs) {
      const uint32_t pair = reinterpret_cast<const uint32_t*>(&pack)[word];
      sum.x += __uint_as_float(pair << 16);
      sum.y += __uint_as_float(pair & 0xffff0000);
    }
    reinterpret_cast<__nv_bfloat162*>(&result)[word] = __float22bfloat162_rn(sum);
  }
  return result;
}

template <int kPes>
__device__ uint2 sum_of_lines(const ulonglong2* first, uint32_t epoch) {
  uint2 values[kPes];
  wait_until([&] {
    bool all = true;
    for (int from = 0; from < kPes; ++from) all &= peek(first + from * kThreads, values[from], epoch);
    return all;
  });
  return sum_of(values);
}

/// A line for each thread.
template <int kPes, bool kTwoShots>
__global__ void __launch_bounds__(kThreads) by_lines(const __grid_constant__ Job job, size_t count) {
  follow_stream();
  uint32_t epoch = job.epoch();
  const int thread = threadIdx.x;
  const int slice = blockDim.x / kPes;
  for (size_t i = blockIdx.x * blockDim.x + thread; i - thread < count; i += gridDim.x * blockDim.x) {
    const uint2 mine = i < count ? job.at<uint2>(job.pe, kSrc)[i] : uint2{};
    uint2 sum{};
    ++epoch;
    if constexpr (kTwoShots) {
      post(job.lines(thread / slice, epoch) + job.pe * kThreads + thread % slice, mine, epoch);
      ++epoch;
      if (thread < slice) {
        sum = sum_of_lines<kPes>(job.lines(job.pe, epoch - 1) + thread, epoch - 1);
        for (int to = 0; to < kPes; ++to) post(job.lines(to, epoch) + job.pe * slice + thread, sum, epoch);
      }
      wait_until([&] { return peek(job.lines(job.pe, epoch) + thread, sum, epoch); });
    } else if (i < count) {
      for (int to = 0; to < kPes; ++to) post(job.lines(to, epoch) + job.pe * kThreads + thread, mine, epoch);
      sum = sum_of_lines<kPes>(job.lines(job.pe, epoch) + thread, epoch);
    }
    if (i < count) job.at<uint2>(job.pe, kDst)[i] = sum;
    __syncthreads();
  }
  if (thread == 0) job.epoch() = epoch;
}

template <int kPes, bool kReleases>
__device__ void meet(const Job& job, uint32_t epoch) {
  __syncthreads();
  if (threadIdx.x < kPes) {
    [[maybe_unused]] uint32_t* const theirs = job.flag(threadIdx.x, job.pe);
    if (kReleases) PTX("st.release.sys.global.u32 [%0], %1;" : : "l"(theirs), "r"(epoch));
    if (!kReleases) PTX("st.relaxed.sys.global.u32 [%0], %1;" : : "l"(theirs), "r"(epoch));
    wait_until([&] {
      uint32_t seen = 0;
      PTX("ld.acquire.sys.global.u32 %0, [%1];" : "=r"(seen) : "l"(job.flag(job.pe, threadIdx.x)));
      return static_cast<int>(seen - epoch) >= 0;
    });
  }
  __syncthreads();
}

template <class Visit>
__device__ void for_packs(uint32_t count, Visit visit) {
  for (uint32_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) visit(i);
}

/// Sums every PE's `from`: all of it into this PE's `to`, or one slice into every PE's.
template <int kPes, bool kSliced>
__device__ void sum_buffers(const Job& job, size_t to, size_t from, uint32_t count) {
  for_packs(count, [&](uint32_t i) {
    const uint32_t index = kSliced ? job.pe * count + i : i;
    uint4 packs[kPes];
    for (int pe = 0; pe < kPes; ++pe) packs[pe] = job.at<uint4>(pe, from)[index];
    const uint4 sum = sum_of(packs);
    for (int pe = 0; pe < (kSliced ? kPes : 1); ++pe) job.at<uint4>(kSliced ? pe : job.pe, to)[index] = sum;
  });
}

/// The first meeting releases nothing, since the stream has ordered the source.
template <int kPes, bool kSliced>
__global__ void __launch_bounds__(kThreads) by_buffers(const __grid_constant__ Job job, size_t packs) {
  follow_stream();
  const uint32_t epoch = job.epoch();
  meet<kPes, false>(job, epoch + 1);
  sum_buffers<kPes, kSliced>(job, kDst, kSrc, kSliced ? packs / kPes : packs);
  meet<kPes, kSliced>(job, epoch + 2);
  if (threadIdx.x == 0) job.epoch() = epoch + 2;
}

/// Calls take turns through two halves of the scratch, so none ends with a meeting.
template <int kPes, bool kSliced>
__global__ void __launch_bounds__(kThreads) by_scratch(const __grid_constant__ Job job, size_t packs) {
  constexpr int kSlices = kSliced ? kPes : 1;
  follow_stream();
  const uint32_t epoch = job.epoch();
  const uint32_t count = packs / kSlices;
  const size_t scratch = kScratch + epoch / 2 % 2 * kScratchBytes;
  const auto copy = [&](size_t to, size_t from) {
    for_packs(count, [&](uint32_t i) {
      uint4 values[kSlices];
      for (int slice = 0; slice < kSlices; ++slice)
        values[slice] = job.at<uint4>(job.pe, from)[slice * count + i];
      for (int slice = 0; slice < kSlices; ++slice)
        job.at<uint4>(job.pe, to)[slice * count + i] = values[slice];
    });
  };
  copy(scratch, kSrc);
  meet<kPes, true>(job, epoch + 1);
  sum_buffers<kPes, kSliced>(job, kSliced ? scratch : kDst, scratch, count);
  if constexpr (kSliced) {
    meet<kPes, true>(job, epoch + 2);
    copy(kDst, scratch);
  }
  if (threadIdx.x == 0) job.epoch() = epoch + 2;
}

template <int kPes>
void run_variants(Bench& b, const Job& job) {
  const auto variant = [&](const char* name, void (*kernel)(Job, size_t), size_t unit, size_t slices,
                           size_t largest) {
    b.label = std::string("bare-") + name;
    b.largest = largest;
    const auto enqueue = [&](Call c) {
      const size_t units = std::max<size_t>(c.bytes / unit, slices);
      // Few threads on many multiprocessors.
      const size_t threads =
          std::clamp<size_t>(std::bit_floor(units / slices / b.multiprocessors), 128, kThreads);
      const size_t blocks =
          std::clamp<size_t>(units / slices / threads, 1, std::min(b.multiprocessors - 2, kBlocks));
      cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization, {}, {}};
      early.val.programmaticStreamSerializationAllowed = 1;
      const cudaLaunchConfig_t config{dim3(blocks), dim3(threads), 0, b.stream, &early, 1};
      MUST(cudaLaunchKernelEx(&config, kernel, job, units));
    };
    b.stream_rows(enqueue, kAllreduce);
  };
  variant("one-shot", by_lines<kPes, false>, 8, 1, 256 << 10);
  variant("two-shot", by_lines<kPes, true>, 8, 1, 1 << 20);
  variant("pull", by_buffers<kPes, false>, 16, 1, 1 << 20);
  variant("direct", by_buffers<kPes, true>, 16, kPes, kLargest);
  variant("scratch-pull", by_scratch<kPes, false>, 16, 1, 1 << 20);
  variant("scratch-direct", by_scratch<kPes, true>, 16, kPes, kScratchBytes);
}

void run_rows(Bench& b) {
  MUST(b.pes != 2 && b.pes != 4 && b.pes != 8);
  Job job{{}, b.pe};
  MUST(cudaMalloc(&job.memory[b.pe], kScratch + 2 * kScratchBytes));
  MUST(cudaMemset(job.memory[b.pe], 0, kSrc));
  MUST(cudaDeviceSynchronize());
  cudaIpcMemHandle_t handles[8];
  MUST(cudaIpcGetMemHandle(handles + b.pe, job.memory[b.pe]));
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, handles, sizeof *handles, MPI_BYTE, MPI_COMM_WORLD);
  for (int pe = 0; pe < b.pes; ++pe) {
    if (pe == b.pe) continue;
    MUST(cudaIpcOpenMemHandle(reinterpret_cast<void**>(&job.memory[pe]), handles[pe],
                              cudaIpcMemLazyEnablePeerAccess));
  }
  b.src = job.memory[b.pe] + kSrc;
  b.dst = job.memory[b.pe] + kDst;
  b.bf16_only = true;
  (b.pes == 2 ? run_variants<2> : (b.pes == 4 ? run_variants<4> : run_variants<8>))(b, job);
}

}  // namespace
}  // namespace race

int main(int argc, char** argv) {
  race::Bench bench(argc, argv);
  race::run_rows(bench);
  MPI_Finalize();
  return bench.failed ? 1 : 0;
}
