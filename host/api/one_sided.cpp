#include "host/api/one_sided.hpp"

#include <heddle/nvshmem/constants.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "host/api/boundary.hpp"
#include "host/api/one_sided_checks.hpp"
#include "host/kernels/check_cuda.hpp"
#include "host/kernels/one_sided_kernels.hpp"
#include "host/kernels/reach.hpp"
#include "host/streams/order.hpp"
#include "host/trace/stream_span.hpp"
#include "runtime/cuda/driver.hpp"

namespace heddle::host {
namespace {

/// Up to this size one block moves the data and signals sooner than a copy engine and a second launch.
constexpr size_t kFusedSignalBytes = size_t{128} << 10;
constexpr size_t kScratchBytes = size_t{256} << 10;

/// Pinned memory through which results and pageable data pass. It exists from init on, because pinning
/// memory may wait for running kernels.
struct Scratch {
  std::mutex mutex;
  void* memory = nullptr;
  uint16_t* short_words = nullptr;  ///< each holds its own index, for a copy engine to take
} scratch;
constexpr size_t kShortWords = size_t{1} << 16;

/// Null unless `pe` is mapped. On the caller's own PE the address need not be in the heap.
void* mapped_address(const runtime::Session& session, const void* address, int pe) {
  return pe == session.state().my_pe ? const_cast<void*>(address) : session.peer_pointer(address, pe);
}

/// Sets a word on a mapped PE after the stream's earlier work, even while a kernel fills the GPU. Not in a
/// capture: some kinds of graph take no such node.
bool write_without_kernel(const runtime::Session& session, const WordCall& call, cudaStream_t stream) {
  void* const remote = mapped_address(session, call.address, call.pe);
  if (remote == nullptr || is_capturing(stream)) return false;
  const auto address = reinterpret_cast<CUdeviceptr>(remote);
  if (call.width == 8) HEDDLE_CU(StreamWriteValue64, stream, address, call.value, 0);
  if (call.width == 4) HEDDLE_CU(StreamWriteValue32, stream, address, static_cast<uint32_t>(call.value), 0);
  if (call.width < 4) {
    check_cuda(
        cudaMemcpyAsync(remote, scratch.short_words + call.value, call.width, cudaMemcpyDefault, stream),
        "cudaMemcpyAsync");
  }
  return true;
}

void wait_for(const runtime::Session& session, const Site& site) {
  if (site.on_stream) check_cuda(cudaStreamSynchronize(site.user_stream), "cudaStreamSynchronize");
  site.finish(session);
}

bool is_contiguous(const Transfer& transfer) { return transfer.dst_stride == 1 && transfer.src_stride == 1; }

void launch(const Transfer& transfer, cudaStream_t stream) {
  (is_contiguous(transfer) ? launch_contiguous : launch_strided)(transfer, stream);
}

void signal_alone(const runtime::Session& session, Transfer transfer, cudaStream_t stream) {
  if (transfer.kind != abi::Kind::put_signal) return;
  const WordCall word{transfer.signal, sizeof *transfer.signal, transfer.pe, transfer.signal_value};
  if (transfer.signal_op == NVSHMEM_SIGNAL_SET && write_without_kernel(session, word, stream)) return;
  transfer.count = 0;
  launch_contiguous(transfer, stream);
}

void copy_by_engine(const runtime::Session& session, const Transfer& transfer, cudaStream_t stream) {
  const bool is_get = transfer.kind == abi::Kind::get;
  void* const dst = is_get ? transfer.dst : mapped_address(session, transfer.dst, transfer.pe);
  const void* const src = is_get ? mapped_address(session, transfer.src, transfer.pe) : transfer.src;
  if (dst == src) return;
  check_cuda(cudaMemcpyAsync(dst, src, transfer.count * transfer.width, cudaMemcpyDefault, stream),
             "cudaMemcpyAsync");
}

void copy_on_host(void* dst, ptrdiff_t dst_stride, const void* src, ptrdiff_t src_stride,
                  const Transfer& piece) {
  const auto width = static_cast<ptrdiff_t>(piece.width);
  const bool dense = dst_stride == 1 && src_stride == 1;
  const auto steps = static_cast<ptrdiff_t>(dense ? 1 : piece.count);
  for (ptrdiff_t i = 0; i < steps; ++i) {
    std::memcpy(static_cast<char*>(dst) + i * dst_stride * width,
                static_cast<const char*>(src) + i * src_stride * width,
                dense ? piece.count * piece.width : piece.width);
  }
}

/// Moves pageable memory that no copy engine can take, a piece at a time. Waits for each piece.
void copy_through_scratch(const runtime::Session& session, const Site& site, const Transfer& transfer) {
  const std::lock_guard lock(scratch.mutex);
  const size_t most = kScratchBytes / transfer.width;
  for (size_t done = 0; done < transfer.count; done += most) {
    const auto skipped = static_cast<ptrdiff_t>(done * transfer.width);
    void* const dst = static_cast<char*>(transfer.dst) + skipped * transfer.dst_stride;
    const void* const src = static_cast<const char*>(transfer.src) + skipped * transfer.src_stride;
    Transfer piece{
        .count = std::min(most, transfer.count - done), .width = transfer.width, .pe = transfer.pe};
    if (transfer.kind == abi::Kind::get) {
      piece.kind = abi::Kind::get;
      piece.dst = scratch.memory;
      piece.src = src;
      piece.src_stride = transfer.src_stride;
    } else {
      copy_on_host(scratch.memory, 1, src, transfer.src_stride, piece);
      piece.dst = dst;
      piece.dst_stride = transfer.dst_stride;
      piece.src = scratch.memory;
    }
    launch(piece, site.stream(session));
    wait_for(session, site);
    if (transfer.kind == abi::Kind::get) copy_on_host(dst, transfer.dst_stride, scratch.memory, 1, piece);
  }
}

void enqueue(const runtime::Session& session, const Site& site, const Transfer& transfer) {
  cudaStream_t stream = site.stream(session);
  if (transfer.count == 0) return signal_alone(session, transfer, stream);

  const bool engine_serves = is_contiguous(transfer) && (session.reach(transfer.pe) & abi::kReachMapped) != 0;
  const bool fuses =
      transfer.kind == abi::Kind::put_signal && transfer.count * transfer.width <= kFusedSignalBytes;
  const void* const local = transfer.kind == abi::Kind::get ? transfer.dst : transfer.src;
  if ((fuses || !engine_serves) && kernels_reach(session, local)) return launch(transfer, stream);

  if (engine_serves) {
    copy_by_engine(session, transfer, stream);
  } else if (site.on_stream) {
    throw Error(Status::invalid_value,
                "the local buffer is pageable host memory, which a stream can move only in one piece and to "
                "a mapped PE. Pass device or pinned memory, or use the call that takes no stream.");
  } else {
    copy_through_scratch(session, site, transfer);
  }
  signal_alone(session, transfer, stream);
}

/// Only in a capture: elsewhere a put or a signal must get past kernels that fill the GPU, and a stamp
/// cannot.
template <class Enqueue>
void time_if_captured(const runtime::Session& session, const Site& site, const abi::TraceEvent& call,
                      Enqueue enqueue) {
  if (session.state().trace == nullptr || !site.on_stream || !is_capturing(site.user_stream))
    return enqueue();
  StreamSpan span(session, call, site.user_stream);
  enqueue();
  span.end();
}

template <class Call>
const runtime::Session& session_for(const Call& call) {
  const runtime::Session& session = runtime::ensure_session();
  check(session, call);
  return session;
}

}  // namespace

void allocate_scratch() {
  check_cuda(
      cudaHostAlloc(&scratch.memory, kScratchBytes + kShortWords * sizeof(uint16_t), cudaHostAllocMapped),
      "cudaHostAlloc");
  scratch.short_words = static_cast<uint16_t*>(scratch.memory) + kScratchBytes / sizeof(uint16_t);
  std::iota(scratch.short_words, scratch.short_words + kShortWords, uint16_t{0});
}

void free_scratch() noexcept {
  if (scratch.memory != nullptr) cudaFreeHost(std::exchange(scratch.memory, nullptr));
}

void transfer(const Site& site, const Transfer& transfer) {
  const runtime::Session& session = session_for(transfer);
  time_if_captured(session, site,
                   trace_one_sided(session, transfer.kind, transfer.pe, transfer.count * transfer.width),
                   [&] { enqueue(session, site, transfer); });
  if (site.leaves_to_quiet()) note_work(site.user_stream);
  site.finish(session);
}

void put_value(const Site& site, const WordCall& call) {
  const runtime::Session& session = session_for(call);
  time_if_captured(session, site, trace_one_sided(session, abi::Kind::put, call.pe, call.width), [&] {
    if (!write_without_kernel(session, call, site.stream(session)))
      launch_put_value(call, site.stream(session));
  });
  site.finish(session);
}

uint64_t get_value(const Site& site, const WordCall& call) {
  uint64_t bits = 0;
  const runtime::Session& session = session_for(call);
  trace_one_sided(session, abi::Kind::get, call.pe, call.width);
  copy_through_scratch(session, site,
                       {.kind = abi::Kind::get,
                        .dst = &bits,
                        .src = call.address,
                        .count = 1,
                        .width = call.width,
                        .pe = call.pe});
  return bits;
}

uint64_t atomic(const Site& site, const WordCall& call) {
  const runtime::Session& session = session_for(call);
  trace_one_sided(session, abi::Kind::atomic, call.pe, call.width);
  const std::lock_guard lock(scratch.mutex);
  auto* const result = static_cast<uint64_t*>(scratch.memory);
  launch_atomic(call, result, site.stream(session));
  wait_for(session, site);
  return *result;
}

void wait_for_all(const Site& site, const WaitCall& call) {
  const runtime::Session& session = session_for(call);
  StreamSpan span(session, {}, site.stream(session));
  launch_wait(call, site.stream(session));
  span.end();
  site.finish(session);
}

void quiet(const Site& site) {
  const runtime::Session& session = runtime::ensure_session();
  // Stores to mapped peers are complete when their kernel or copy is, and only the proxy lags behind. But
  // between the nodes of a graph CUDA promises no fence at system scope.
  if (session.state().network == nullptr && !(site.on_stream && is_capturing(site.user_stream))) return;
  StreamSpan span(session, {}, site.stream(session));
  launch_quiet(site.stream(session));
  span.end();
  site.finish(session);
}

}  // namespace heddle::host
