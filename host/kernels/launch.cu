#include "host/kernels/launch.hpp"

#include <algorithm>
#include <atomic>
#include <heddle/abi/types.hpp>

#include "base/error.hpp"
#include "host/kernels/check_cuda.hpp"
#include "host/kernels/kernels.cuh"
#include "runtime/diagnosis/failures.hpp"
#include "runtime/lifecycle.hpp"

namespace heddle::host {
namespace {

using abi::Kind;
using abi::Type;

constexpr uint32_t kStagingBytesPerThread = 64;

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

detail::Arguments arguments_of(const CollectiveCall& call) {
  const uint32_t size = abi::row_of(call.type).bytes;
  return {call.kind,
          {call.dst, true, call.dst_stride},
          {call.src, true, call.src_stride},
          detail::saturated_bytes(call.count, size),
          size,
          size,
          call.root};
}

/// The kernel would find the same faults, but could not return a status. Buffers must be symmetric at any
/// size.
void check(const runtime::Session& session, const CollectiveCall& call, const detail::Arguments& arguments) {
  constexpr abi::Algorithm kDirect = abi::Algorithm::direct;
  const abi::TeamState& team = session.team(call.team);
  if (abi::shares_dst(call.kind, kDirect))
    session.check_heap_range("dest", call.dst, arguments.dst_extent(team.size));
  if (abi::shares_src(call.kind, kDirect))
    session.check_heap_range("source", call.src, arguments.src_extent(team.size));
  const detail::Verdict verdict = detail::examine(arguments, kDirect, team.size, team.rank, true, true);
  if (verdict.fault == abi::Fault::none) return;
  abi::Call described = detail::call_of(call.kind, abi::Scope::stream, call.root);
  described.dst = detail::number_of(call.dst);
  described.src = detail::number_of(call.src);
  throw Error(
      Status::invalid_value,
      runtime::diagnosis::explain({verdict.fault, call.team, verdict.value, described}, session.state()));
}

}  // namespace

void load_collective_kernels() {
  for (const Kind kind : {Kind::sync, Kind::barrier, Kind::alltoall, Kind::alltoallv, Kind::alltoalls,
                          Kind::broadcast, Kind::fcollect}) {
    for (const size_t width : {1, 2, 4, 8}) preload(copy_kernel(kind, width));
  }
  for (auto type = static_cast<int>(Type::i8); type <= static_cast<int>(Type::f64); ++type) {
    for (auto op = static_cast<int>(abi::Operator::sum); op <= static_cast<int>(abi::Operator::bit_xor);
         ++op) {
      preload(reduction_kernel(static_cast<Type>(type), static_cast<abi::Operator>(op)));
    }
  }
}

void enqueue_collective(const CollectiveCall& call, CUstream_st* stream) {
  const runtime::Session& session = runtime::ensure_session();
  const detail::Arguments arguments = arguments_of(call);
  check(session, call, arguments);
  const size_t width = call.kind == Kind::alltoallv ? call.split_bytes : arguments.element_bytes;
  const Kernel kernel = arguments.has(abi::CollectiveRow::kReduces) ? reduction_kernel(call.type, call.op)
                                                                    : copy_kernel(call.kind, width);
  if (kernel == nullptr) {
    throw Error(Status::not_supported,
                "there is no stream kernel for this type and operator. Call the collective from a kernel");
  }

  const abi::TeamState& team = session.team(call.team);
  cudaLaunchConfig_t config{};
  const auto most_blocks = static_cast<uint32_t>(session.stream_blocks(call.team));
  config.gridDim = detail::useful_blocks(call.kind, arguments.bytes, team.size, abi::Algorithm::direct,
                                         abi::Scope::stream, most_blocks);
  // A large call takes its share of the GPU in small blocks, which spread more evenly over the SMs.
  const bool large = config.gridDim.x > std::max(1U, most_blocks / runtime::kStreamBlocksPerSm);
  const uint32_t threads = large ? kStreamThreads / runtime::kStreamBlocksPerSm : kStreamThreads;
  config.blockDim = arguments.has(abi::CollectiveRow::kPayload) ? threads : kWarpSize;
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
  const detail::Given given{call.kind == Kind::alltoallv ? 0 : call.count, arguments.element_bytes,
                            static_cast<uint16_t>(arguments.alignment), call.type};
  check_cuda(
      cudaLaunchKernelEx(&config, kernel,
                         KernelCall{call.team, arguments, given, staging_bytes, call.count, call.splits}),
      "launching a stream kernel");
}

}  // namespace heddle::host
