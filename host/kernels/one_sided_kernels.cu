// The one-sided stream kernels: six, each a thin call of the device API.
#include <cuda_fp16.h>

#include <algorithm>
#include <heddle/rma/rma.cuh>

#include "host/kernels/check_cuda.hpp"
#include "host/kernels/one_sided_kernels.hpp"

namespace heddle::host {
namespace {

constexpr size_t kMostThreads = 512;
constexpr size_t kMostStridedBlocks = 32;

/// Calls `body` with a word of `width` bytes, which is a power of two from kLeast to kMost.
template <int kLeast, int kMost, class Body>
HEDDLE_DEVICE void with_word(size_t width, Body body) {
  if constexpr (kLeast < kMost) {
    if (width != kLeast) return with_word<kLeast * 2, kMost>(width, body);
  }
  body(instr::Word<kLeast>{});
}

__global__ void __launch_bounds__(kMostThreads) contiguous_kernel(Transfer call) {
  auto* const dst = static_cast<char*>(call.dst);
  const auto* const src = static_cast<const char*>(call.src);
  const size_t bytes = call.count * call.width;
  if (call.kind == abi::Kind::get) return get(Block{}, dst, src, bytes, call.pe);
  if (call.kind == abi::Kind::put) return put(Block{}, dst, src, bytes, call.pe);
  put_signal(Block{}, dst, src, bytes,
             {call.signal, call.signal_value, static_cast<Signal::Op>(call.signal_op)}, call.pe);
}

__global__ void __launch_bounds__(kMostThreads) strided_kernel(Transfer call) {
  const size_t first = call.count * blockIdx.x / gridDim.x;
  const size_t count = call.count * (blockIdx.x + 1) / gridDim.x - first;
  with_word<1, 16>(call.width, [&](auto word) {
    using Element = detail::Bytes<sizeof word>;
    Element* const dst = detail::step(static_cast<Element*>(call.dst), call.dst_stride, first);
    const Element* const src = detail::step(static_cast<const Element*>(call.src), call.src_stride, first);
    if (call.kind == abi::Kind::get) {
      get_strided(Block{}, dst, src, call.dst_stride, call.src_stride, count, call.pe);
    } else {
      put_strided(Block{}, dst, src, call.dst_stride, call.src_stride, count, call.pe);
    }
  });
}

__global__ void put_value_kernel(WordCall call) {
  with_word<1, 8>(call.width, [&](auto word) {
    using Word = decltype(word);
    put_value(static_cast<Word*>(call.address), static_cast<Word>(call.value), call.pe);
  });
}

template <class Word>
HEDDLE_DEVICE Word apply(const WordCall& call) {
  using Float =
      meta::conditional_t<sizeof(Word) == 2, __half, meta::conditional_t<sizeof(Word) == 4, float, double>>;
  auto* const address = static_cast<Word*>(call.address);
  const auto value = static_cast<Word>(call.value);
  const Update update = call.update;
  if (update == Update::set) return atomic_fetch_update<Update::set>(address, value, call.pe);
  if (update == Update::float_add) {
    return instr::bit_cast<Word>(atomic_fetch_update<Update::add>(static_cast<Float*>(call.address),
                                                                  instr::bit_cast<Float>(value), call.pe));
  }
  if constexpr (sizeof(Word) > 2) {
    if (update == Update::add) return atomic_fetch_update<Update::add>(address, value, call.pe);
    if (update == Update::bit_and) return atomic_fetch_update<Update::bit_and>(address, value, call.pe);
    if (update == Update::bit_or) return atomic_fetch_update<Update::bit_or>(address, value, call.pe);
    if (update == Update::bit_xor) return atomic_fetch_update<Update::bit_xor>(address, value, call.pe);
    if (update == Update::compare_swap)
      return atomic_compare_swap(address, static_cast<Word>(call.expected), value, call.pe);
  }
  return atomic_fetch(address, call.pe);
}

__global__ void atomic_kernel(WordCall call, uint64_t* result) {
  with_word<2, 8>(call.width, [&](auto word) { *result = apply<decltype(word)>(call); });
  instr::fence_acquire();  // a host that polls a flag this way goes on to read the data behind it
}

template <class T>
HEDDLE_DEVICE void wait_all(const WaitCall& call) {
  const auto* const variables = static_cast<const T*>(call.variables);
  const auto compare = static_cast<Compare>(call.compare);
  const auto* const each = static_cast<const T*>(call.wanted_each);
  (each != nullptr ? Watch<T>(variables, call.count, compare, each, call.status)
                   : Watch<T>(variables, call.count, compare, call.wanted, call.status))
      .wait_all();
}

__global__ void wait_kernel(WaitCall call) {
  with_word<2, 8>(call.width, [&](auto word) {
    using Word = decltype(word);
    call.is_signed ? wait_all<meta::make_signed_t<Word>>(call) : wait_all<Word>(call);
  });
}

__global__ void quiet_kernel() { heddle::quiet(); }

template <class... Parameters>
void launch(void (*kernel)(Parameters...), size_t blocks, size_t threads, cudaStream_t stream,
            Parameters... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = static_cast<unsigned>(blocks);
  config.blockDim = static_cast<unsigned>(threads);
  config.stream = stream;
  check_cuda(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a stream kernel");
}

size_t divide_up(size_t count, size_t divisor) { return (count + divisor - 1) / divisor; }

/// Whole warps, with a thread for each of `items` if a block has that many.
size_t threads_for(size_t items) {
  return std::clamp<size_t>(divide_up(items, kWarpSize) * kWarpSize, 1, kMostThreads);
}

}  // namespace

void load_one_sided_kernels() {
  load_kernel(contiguous_kernel);
  load_kernel(strided_kernel);
  load_kernel(put_value_kernel);
  load_kernel(atomic_kernel);
  load_kernel(wait_kernel);
  load_kernel(quiet_kernel);
}

void launch_contiguous(const Transfer& transfer, cudaStream_t stream) {
  const size_t packs = divide_up(transfer.count * transfer.width, sizeof(instr::Word16));
  launch(contiguous_kernel, 1, threads_for(packs), stream, transfer);
}

void launch_strided(const Transfer& transfer, cudaStream_t stream) {
  const size_t blocks = std::min(divide_up(transfer.count, 4 * kMostThreads), kMostStridedBlocks);
  launch(strided_kernel, blocks, threads_for(transfer.count), stream, transfer);
}

void launch_put_value(const WordCall& call, cudaStream_t stream) {
  launch(put_value_kernel, 1, 1, stream, call);
}

void launch_atomic(const WordCall& call, uint64_t* result, cudaStream_t stream) {
  launch(atomic_kernel, 1, 1, stream, call, result);
}

void launch_wait(const WaitCall& call, cudaStream_t stream) { launch(wait_kernel, 1, 1, stream, call); }

void launch_quiet(cudaStream_t stream) { launch(quiet_kernel, 1, 1, stream); }

}  // namespace heddle::host
