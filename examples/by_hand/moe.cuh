// Dispatch and combine as an expert would write them, with puts or with stores through peer pointers. Tokens
// go straight into an inbox of [expert][sender][slot], which has room for the worst case. Nothing is checked.
#pragma once

#include <heddle/device.cuh>
#include <heddle/fused.cuh>

#include "../example.cuh"

namespace by_hand {

constexpr int kThreads = 512;
constexpr int kWarps = kThreads / 32;

template <int kHidden, int kTopK, int kOwnExperts>
struct Exchange {
  struct alignas(16) Message {
    unsigned data[kHidden / 4];
    float scales[kHidden / 128];
    int choice;
  };
  struct alignas(16) Row {
    __nv_bfloat16 at[kHidden];
  };

  int max_tokens;
  int tokens;
  const Row* in;
  const int* experts;
  const float* weights;
  Row* out;
  Row* results;  // in the order of the inbox
  int* sent;     // to each expert
  int* arrived;  // from each sender, for each own expert
  unsigned* blocks_done;
  unsigned* epoch;
  Message* inbox;  // this and the next two are symmetric
  Row* returned;
  uint64_t* signals;

  __device__ int first_of(int run) const {  // run = sender * kOwnExperts + expert
    return (run % kOwnExperts * heddle::n_pes() + run / kOwnExperts) * max_tokens;
  }

  __device__ static void quantize(Message& message, const Row& row) {
    const int lane = threadIdx.x % 32;
    __syncthreads();
    for (int group = threadIdx.x / 32; group < kHidden / 128; group += kWarps) {
      float values[4];
      float largest = 1e-4F;
      for (int e = 0; e < 4; ++e) {
        values[e] = __bfloat162float(row.at[group * 128 + lane * 4 + e]);
        largest = fmaxf(largest, fabsf(values[e]));
      }
      for (int bits = 16; bits != 0; bits /= 2) largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, bits));
      unsigned word = 0;
      for (int e = 0; e < 4; ++e) word |= unsigned{__nv_fp8_e4m3(values[e] * (448 / largest)).__x} << 8 * e;
      message.data[group * 32 + lane] = word;
      if (lane == 0) message.scales[group] = largest / 448;
    }
    __syncthreads();
  }

  template <bool kStores, class T>
  __device__ static void send(T* dst, const T* src, int pe) {
    if constexpr (!kStores) return heddle::put(heddle::Warp{}, dst, src, 1, pe);
    auto* const to = reinterpret_cast<uint4*>(heddle::peer_pointer(dst, pe));
#pragma unroll 4
    for (unsigned i = threadIdx.x % 32; i < sizeof(T) / 16; i += 32)
      to[i] = reinterpret_cast<const uint4*>(src)[i];
    __syncwarp();
  }

  template <bool kStores>
  __device__ void dispatch() const {
    __shared__ Message message;
    __shared__ bool is_last;
    const int pes = heddle::n_pes();
    const int me = heddle::my_pe();
    const bool leads = threadIdx.x % 32 == 0;
    for (int token = blockIdx.x; token < tokens; token += gridDim.x) {
      quantize(message, in[token]);
      for (int choice = token * kTopK + threadIdx.x / 32; choice < (token + 1) * kTopK; choice += kWarps) {
        const int expert = experts[choice];
        const int slot = __shfl_sync(~0U, leads ? atomicAdd(sent + expert, 1) : 0, 0);
        Message* const dst = inbox + (expert % kOwnExperts * pes + me) * max_tokens + slot;
        send<kStores>(dst, &message, expert / kOwnExperts);
        if (leads) heddle::put_value(&dst->choice, choice, expert / kOwnExperts);
      }
    }
    __syncthreads();
    if (threadIdx.x == 0) {
      heddle::fence();
      is_last = atomicInc(blocks_done, gridDim.x - 1) == gridDim.x - 1;
      __threadfence();
    }
    __syncthreads();
    if (!is_last) return;
    const uint64_t now = *epoch + 1;
    if (const int expert = threadIdx.x; expert < pes * kOwnExperts) {
      heddle::fence();
      uint64_t* const signal = signals + me * kOwnExperts + expert % kOwnExperts;
      heddle::send_signal(heddle::Signal::set(signal, now << 32 | atomicExch(sent + expert, 0)),
                          expert / kOwnExperts);
      arrived[expert] =
          static_cast<int>(heddle::wait_until(signals + expert, heddle::Compare::ge, now << 32));
    }
    __syncthreads();
    if (threadIdx.x == 0) *epoch = now;
  }

  template <bool kStores>
  __device__ void combine() const {
    const int warps = gridDim.x * kWarps;
    const int warp = threadIdx.x / 32 * gridDim.x + blockIdx.x;
    for (int run = 0, begin = 0; run < heddle::n_pes() * kOwnExperts; begin += arrived[run++]) {
      for (int i = (warp + warps - begin % warps) % warps; i < arrived[run]; i += warps)
        send<kStores>(returned + inbox[first_of(run) + i].choice, results + first_of(run) + i,
                      run / kOwnExperts);
    }
    heddle::barrier(heddle::Grid{}, heddle::Team::world());
    for (const uint32_t i : heddle::share_of(heddle::Grid{}, tokens * kHidden / 8)) {
      const uint32_t token = i / (kHidden / 8);
      float sums[8] = {};
      alignas(16) __nv_bfloat16 values[8];
      for (uint32_t choice = token * kTopK; choice < (token + 1) * kTopK; ++choice) {
        const uint4 loaded = reinterpret_cast<const uint4*>(returned + choice)[i % (kHidden / 8)];
        memcpy(static_cast<void*>(values), &loaded, sizeof values);
        for (int e = 0; e < 8; ++e) sums[e] += weights[choice] * __bfloat162float(values[e]);
      }
      for (int e = 0; e < 8; ++e) values[e] = __float2bfloat16(sums[e]);
      uint4 stored;
      memcpy(&stored, values, sizeof values);
      reinterpret_cast<uint4*>(out + token)[i % (kHidden / 8)] = stored;
    }
  }
};

template <bool kStores, class E>
__global__ void __launch_bounds__(kThreads) dispatch(E exchange) {
  exchange.template dispatch<kStores>();
}
template <bool kStores, class E>
__global__ void __launch_bounds__(kThreads) combine(E exchange) {
  exchange.template combine<kStores>();
}

/// Collective. The caller sets the tokens and their arrays.
template <class E>
E make_exchange(int max_tokens, int top_k, int experts) {
  using namespace example;
  const size_t slots = static_cast<size_t>(experts) * max_tokens;
  E exchange{};
  exchange.max_tokens = max_tokens;
  exchange.results = ordinary<typename E::Row>(slots);
  exchange.sent = ordinary<int>(experts);
  exchange.arrived = ordinary<int>(experts);
  exchange.blocks_done = ordinary<unsigned>(1);
  exchange.epoch = ordinary<unsigned>(1);
  exchange.inbox = allocate<typename E::Message>(slots);
  exchange.returned = allocate<typename E::Row>(static_cast<size_t>(max_tokens) * top_k);
  exchange.signals = allocate<uint64_t>(experts);
  return exchange;
}

/// With a block for each multiprocessor, all resident.
template <class E>
void launch(void (*kernel)(E), E exchange, cudaStream_t stream) {
  void* arguments[] = {&exchange};
  const auto* const function = reinterpret_cast<const void*>(kernel);
  int blocks = 0;
  nvshmemx_collective_launch_query_gridsize(function, kThreads, arguments, 0, &blocks);
  example::launch(kernel, std::min({blocks, example::multiprocessors(), 128}), kThreads, exchange, stream);
}

}  // namespace by_hand
