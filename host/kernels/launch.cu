#include "host/kernels/launch.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "base/error.hpp"
#include "host/kernels/check_cuda.hpp"
#include "host/kernels/kernels.cuh"
#include "host/kernels/static_hooks.hpp"
#include "runtime/diagnosis/failures.hpp"

namespace heddle::host {
namespace {

using abi::Kind;
using abi::Type;

constexpr uint32_t kStagingBytesPerThread = 64;

size_t size_of(Type type) {
  constexpr std::array<uint8_t, 15> kSizes{1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8, 1, 1};
  return kSizes.at(static_cast<size_t>(type));
}

Kernel reduction_kernel(Type type, abi::Operator op) {
  for (const auto lookup : {narrow_integer_kernel, wide_integer_kernel, float_kernel}) {
    if (const Kernel kernel = lookup(type, op)) return kernel;
  }
  return nullptr;
}

/// Whether the kernels that this GPU runs were built with `follow_stream` in them.
std::atomic<bool> waits_for_stream{false};

void preload(Kernel kernel) {
  if (kernel == nullptr) return;
  cudaFuncAttributes attributes{};
  check_cuda(cudaFuncGetAttributes(&attributes, kernel), "loading a stream kernel");
  waits_for_stream.store(attributes.ptxVersion >= 90, std::memory_order_relaxed);
}

const runtime::SessionHook preload_hook([](runtime::Session& /*session*/) {
  for (const Kind kind :
       {Kind::barrier, Kind::alltoall, Kind::alltoallv, Kind::alltoalls, Kind::broadcast, Kind::fcollect}) {
    for (const size_t width : {1, 2, 4, 8}) preload(copy_kernel(kind, width));
  }
  for (auto type = static_cast<int>(Type::i8); type <= static_cast<int>(Type::f64); ++type) {
    for (auto op = static_cast<int>(abi::Operator::sum); op <= static_cast<int>(abi::Operator::bit_xor);
         ++op) {
      preload(reduction_kernel(static_cast<Type>(type), static_cast<abi::Operator>(op)));
    }
  }
});

detail::Request request_of(const CollectiveCall& call) {
  detail::Request request{call.kind, call.dst, call.src, call.count, call.root, call.type};
  request.element_bytes = request.alignment = static_cast<uint32_t>(size_of(call.type));
  request.op = call.op;
  request.dst_stride = call.dst_stride;
  request.src_stride = call.src_stride;
  if (call.kind == Kind::alltoallv) {
    request.capacity = call.count;
    request.count = 0;
  }
  return request;
}

/// The kernel would find the same faults, but could not return a status.
void check(const runtime::Session& session, int team, const detail::Request& request) {
  detail::TeamShape shape{};
  shape.size = session.team(team).size;
  shape.rank = session.team(team).rank;
  if (request.dst_is_symmetric())
    session.check_heap_range("dest", request.dst, request.dst_extent(shape.size));
  if (request.src_is_symmetric())
    session.check_heap_range("source", request.src, request.src_extent(shape.size));
  const detail::Verdict verdict =
      detail::examine(request, team, shape, session.state().heap, session.state().span);
  if (verdict.fault == abi::Fault::none) return;
  const abi::FailureReport report{verdict.fault, team, verdict.value, request.describe(abi::Scope::stream)};
  throw Error(Status::invalid_value, runtime::diagnosis::explain(report, session.state()));
}

}  // namespace

void enqueue_collective(const CollectiveCall& call, CUstream_st* stream) {
  const runtime::Session& session = runtime::session();
  const detail::Request request = request_of(call);
  check(session, call.team, request);
  const size_t width = call.kind == Kind::alltoallv ? call.split_bytes : request.element_bytes;
  const Kernel kernel =
      request.src_is_symmetric() ? reduction_kernel(call.type, call.op) : copy_kernel(call.kind, width);
  if (kernel == nullptr) {
    throw Error(Status::not_supported,
                "there is no stream kernel for this type and operator. Call the collective from a kernel");
  }

  const abi::TeamState& team = session.team(call.team);
  cudaLaunchConfig_t config{};
  const auto most_blocks = static_cast<uint32_t>(session.stream_blocks(call.team));
  config.gridDim = detail::useful_blocks(call.kind, request.bytes(), team.size, most_blocks);
  // A large call takes its share of the GPU in small blocks, which spread more evenly over the SMs.
  const bool large = config.gridDim.x > std::max(1U, most_blocks / runtime::kStreamBlocksPerSm);
  const uint32_t threads = large ? kStreamThreads / runtime::kStreamBlocksPerSm : kStreamThreads;
  config.blockDim = request.has_payload() ? threads : kWarpSize;
  const bool staged = (team.routes & (abi::kEndpoints | abi::kForceBulk)) != 0;
  const uint32_t staging_bytes = staged ? threads * kStagingBytesPerThread : 0;
  config.dynamicSmemBytes = staging_bytes;
  config.stream = stream;
  // A launch takes longer than a small collective, so it overlaps the kernel before it. Not for many blocks:
  // while they wait they would take the room that is kept for a collective on another stream.
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization, {}, {}};
  early.val.programmaticStreamSerializationAllowed = 1;
  config.attrs = &early;
  config.numAttrs = config.gridDim.x == 1 && waits_for_stream.load(std::memory_order_relaxed) ? 1 : 0;
  check_cuda(cudaLaunchKernelEx(&config, kernel, KernelCall{call.team, request, staging_bytes, call.splits}),
             "launching a stream kernel");
}

}  // namespace heddle::host
