#include <cuda_fp8.h>

#include <heddle/fabric.cuh>
#include <heddle/rma/wait.cuh>

#include "tests/fabric/session_kernels.hpp"

namespace heddle::test {
namespace {

constexpr uint32_t kMostThreads = 128;

__device__ unsigned char* tile() {
  __shared__ __align__(16) unsigned char bytes[kTileBytes];
  return bytes;
}
__device__ fabric::Workspace& workspace(uint32_t index = 0) {
  __shared__ fabric::Workspace spaces[kMostThreads];
  return spaces[index];
}

template <class Group>
__device__ void copy(Group group, unsigned char* to, const unsigned char* from, uint32_t bytes) {
  HEDDLE_NO_UNROLL
  for (uint32_t i = group.rank(); i < bytes / 16; i += group.size()) {
    reinterpret_cast<uint4*>(to)[i] = reinterpret_cast<const uint4*>(from)[i];
  }
}

/// Calls `write(target)` with the transfer's target, `offset` bytes on.
template <class T, class Write>
__device__ void with_target(const Transfer& t, uint32_t offset, Write write) {
  auto* address = reinterpret_cast<T*>(t.symmetric + offset);
  if (t.pe == kEveryMember) {
    write(fabric::across(t.team, address));
  } else {
    write(fabric::on(t.pe, address));
  }
}

template <class Group>
constexpr uint32_t kWidth =
    Group::scope == abi::Scope::thread ? 1 : (Group::scope == abi::Scope::warp ? 32 : 1024);

/// The bytes of the caller's issuer.
struct Part {
  uint32_t first;
  uint32_t bytes;
};
template <class Issuer>
__device__ Part part_of(uint32_t bytes) {
  const uint32_t issuers = (Block::size() + kWidth<Issuer> - 1) / kWidth<Issuer>;
  const uint32_t index = Block::rank() / kWidth<Issuer>;
  const uint32_t first = bytes / 16 * index / issuers * 16;
  return {first, bytes / 16 * (index + 1) / issuers * 16 - first};
}

template <class Group, class Issuer>
__global__ void put_parts(Transfer t) {
  fabric::Session session(Group{}, workspace(Block::rank() / kWidth<Group>));
  const Part part = part_of<Issuer>(t.bytes);
  copy(Issuer{}, tile() + part.first, t.local + part.first, part.bytes);
  with_target<unsigned char>(
      t, part.first, [&](auto target) { session.put(Issuer{}, target, tile() + part.first, part.bytes); });
}

template <class Group, class Issuer>
__global__ void get_parts(Transfer t) {
  fabric::Session session(Group{}, workspace(Block::rank() / kWidth<Group>));
  const Part part = part_of<Issuer>(t.bytes);
  session.get(Issuer{}, tile() + part.first, fabric::on(t.pe, t.symmetric + part.first), part.bytes);
  if (!session.flush().failed) copy(Issuer{}, t.local + part.first, tile() + part.first, part.bytes);
}

/// Runs `issue(session, target, shared, count)` on the block, with `local` in shared memory.
template <class T, class Issue>
__device__ void write_tile(const Transfer& t, Issue issue) {
  fabric::Session session(Block{}, workspace());
  copy(Block{}, tile(), t.local, t.bytes);
  with_target<T>(
      t, 0, [&](auto target) { issue(session, target, reinterpret_cast<T*>(tile()), t.bytes / sizeof(T)); });
}

template <class T>
__global__ void put_masked(Transfer t) {
  write_tile<T>(t, [&](auto& session, auto target, T* shared, size_t count) {
    session.put(Block{}, target, shared, count, fabric::Mask{t.mask});
  });
}

template <class T, class Op>
__global__ void reduce_tile(Transfer t) {
  write_tile<T>(t, [&](auto& session, auto target, T* shared, size_t count) {
    HEDDLE_NO_UNROLL
    for (uint32_t i = 0; i < t.repeats; ++i) session.reduce(Block{}, target, shared, count, Op{});
  });
}

template <class T, class Op>
__global__ void reduce_masked(Transfer t) {
  write_tile<T>(t, [&](auto& session, auto target, T* shared, size_t count) {
    session.reduce(Block{}, target, shared, count, Op{}, fabric::Mask{t.mask});
  });
}

template <class T, class Op, Accumulation Sums = Accumulation::wide>
__global__ void pull_parts(Transfer t) {
  fabric::Session session(Block{}, workspace());
  const Part part = part_of<Warp>(t.bytes);
  const auto* src = reinterpret_cast<const T*>(t.symmetric + part.first);
  HEDDLE_NO_UNROLL
  for (uint32_t i = 0; i < t.repeats; ++i) {
    session.template pull_reduce<Sums>(Warp{}, reinterpret_cast<T*>(tile() + part.first),
                                       fabric::across(t.team, src), part.bytes / sizeof(T), Op{});
  }
  if (!session.flush().failed) copy(Block{}, t.local, tile(), t.bytes);
}

struct ThriceAndAdd {
  __device__ uint32_t operator()(uint32_t a, uint32_t b) const { return 3 * a + b; }
};

template <bool kSums>
__global__ void write_counted(Transfer t) {
  write_tile<uint32_t>(t, [&](auto& session, auto target, uint32_t* shared, size_t count) {
    if (t.repeats == 0) return;
    if constexpr (kSums) {
      session.reduce(Block{}, target, shared, count, Sum{}, fabric::Counter{t.counter});
    } else {
      session.put(Block{}, target, shared, count, fabric::Counter{t.counter});
    }
  });
  fabric::wait_counter(Block{}, t.counter, uint64_t{t.arrivals} * t.bytes);
  for (uint32_t i = Block::rank(); i < t.bytes; i += Block::size()) t.local[i] = instr::load(t.symmetric + i);
}

__global__ void get_repeatedly(Transfer t) {
  fabric::Session session(Block{}, workspace());
  const Part part = part_of<Warp>(t.bytes);
  for (uint32_t i = 0; i < t.repeats; ++i) {
    session.get(Warp{}, tile() + part.first, fabric::on(t.pe, t.symmetric + part.first), part.bytes);
  }
  if (!session.flush().failed) copy(Block{}, t.local, tile(), t.bytes);
}

__global__ void stream_pieces(Transfer t) {
  fabric::Session session(Block{}, workspace());
  for (uint32_t piece = 0; piece < t.repeats; ++piece) {
    const uint32_t offset = piece * t.bytes;
    copy(Block{}, tile(), t.local + offset, t.bytes);
    session.put(Block{}, fabric::on(t.pe, t.symmetric + offset), tile(), t.bytes);
    session.wait_sources(Block{});
  }
}

__global__ void get_twice(Transfer t) {
  fabric::Session session(Block{}, workspace());
  for (uint32_t round = 0; round < 2; ++round) {
    for (uint32_t i = 0; i < t.repeats; ++i)
      session.get(Block{}, tile(), fabric::on(t.pe, t.symmetric), t.bytes);
    reinterpret_cast<fabric::Report*>(t.local)[2 * Block::rank() + round] = session.flush();
  }
}

template <bool kGets>
__global__ void move_by_address(Transfer t) {
  const auto address =
      fabric::address_of(fabric::on(t.pe, reinterpret_cast<uint32_t*>(t.symmetric)), t.bytes / 4);
  if (!address) return;
  fabric::Session session(Block{}, workspace());
  if (!kGets) copy(Block{}, tile(), t.local, t.bytes);
  const uint32_t half = t.bytes / 8;
  for (uint32_t first = 0; first <= half; first += half) {
    uint32_t* const shared = reinterpret_cast<uint32_t*>(tile()) + first;
    kGets ? session.get(Block{}, shared, address + first, half)
          : session.put(Block{}, address + first, shared, half);
  }
  if (!session.flush().failed && kGets) copy(Block{}, t.local, tile(), t.bytes);
}

template <bool kPulls>
__global__ void combine_by_address(Transfer t) {
  const auto address =
      fabric::address_of(fabric::across(t.team, reinterpret_cast<uint32_t*>(t.symmetric)), t.bytes / 4);
  if (!address) return;
  auto* const shared = reinterpret_cast<uint32_t*>(tile());
  fabric::Session session(Block{}, workspace());
  if constexpr (kPulls) {
    if (Block::rank() < kWarpSize) session.pull_reduce(Warp{}, shared, address, t.bytes / 4, Sum{});
    if (!session.flush().failed) copy(Block{}, t.local, tile(), t.bytes);
  } else {
    copy(Block{}, tile(), t.local, t.bytes);
    const auto counter = fabric::Counter::at(fabric::address_of(fabric::across(t.team, t.counter)).offset);
    session.reduce(Block{}, address, shared, t.bytes / 4, Sum{}, counter);
  }
}

__global__ void put_and_fence_as_group(Transfer t) {
  using fabric::Proxy;
  write_tile<uint32_t>(t, [&](auto& session, auto target, uint32_t* shared, size_t count) {
    session.put(Block{}, target, shared, count);
  });
  fabric::fence_all<MemoryOrder::acq_rel>(Block{});
  // By other threads than the one that fences.
  if (Block::rank() == Block::size() - 1) instr::store_relaxed(detail::on_pe(t.counter, t.pe), uint64_t{1});
  if (Block::rank() == kWarpSize) wait_until(t.counter, Compare::eq, uint64_t{1});
  fabric::fence<Proxy::generic, Proxy::fabric, MemoryOrder::acquire>(Block{});
  for (uint32_t i = Block::rank(); i < t.bytes; i += Block::size()) t.local[i] = instr::load(t.symmetric + i);
}

enum Kernels : uint8_t { kReduce = 1, kMasked = 2, kPull = 4 };

template <class T, int kKernels, class Op>
ReduceForm form(const char* type) {
  ReduceForm result{arithmetic<T>(type, Op::id), sizeof(T), nullptr, nullptr, nullptr};
  if constexpr ((kKernels & kReduce) != 0) result.reduce = reduce_tile<T, Op>;
  if constexpr ((kKernels & kMasked) != 0) result.masked = reduce_masked<T, Op>;
  if constexpr ((kKernels & kPull) != 0) result.pull = pull_parts<T, Op>;
  return result;
}

}  // namespace

std::vector<Arrangement> arrangements() {
  return {{"a block", put_parts<Block, Block>, get_parts<Block, Block>},
          {"the warps of a block", put_parts<Block, Warp>, get_parts<Block, Warp>},
          {"the threads of each warp", put_parts<Warp, Thread>, get_parts<Warp, Thread>},
          {"each thread alone", put_parts<Thread, Thread>, get_parts<Thread, Thread>}};
}

std::vector<MaskedPut> masked_puts() { return {{1, put_masked<uint8_t>}, {4, put_masked<float>}}; }

// Every instruction type once for each of its operators, and every identity once for each sign.
std::vector<ReduceForm> reduce_forms() {
  return {form < int32_t,
          kReduce | kMasked | kPull,
          Sum > ("int32"),
          form < int32_t,
          kReduce | kMasked,
          Min > ("int32"),
          form < int32_t,
          kReduce | kPull,
          Max > ("int32"),
          form<uint32_t, kMasked, Min>("uint32"),
          form < uint32_t,
          kReduce | kMasked,
          Max > ("uint32"),
          form<int64_t, kReduce, Sum>("int64"),
          form<int64_t, kMasked, Max>("int64"),
          form < uint64_t,
          kReduce | kPull,
          Min > ("uint64"),
          form < uint8_t,
          kReduce | kMasked,
          And > ("uint8"),
          form<uint32_t, kReduce, Or>("uint32"),
          form < uint64_t,
          kReduce | kMasked | kPull,
          Xor > ("uint64"),
          form < __half,
          kReduce | kPull,
          Sum > ("half"),
          form<__half, kReduce, Min>("half"),
          form<__nv_bfloat16, kReduce, Sum>("bf16"),
          form < __nv_bfloat16,
          kReduce | kPull,
          Max > ("bf16"),
          form < float,
          kReduce | kPull,
          Sum > ("float"),
          form < double,
          kReduce | kPull,
          Sum > ("double"),
          form<__nv_fp8_e4m3, kPull, Min>("e4m3")};
}

SessionKernel pull_bf16_sum(bool wide) {
  return wide ? pull_parts<__nv_bfloat16, Sum> : pull_parts<__nv_bfloat16, Sum, Accumulation::element>;
}
SessionKernel pull_with_functor() { return pull_parts<uint32_t, ThriceAndAdd>; }
SessionKernel counted_write(bool sums) { return sums ? write_counted<true> : write_counted<false>; }
SessionKernel repeated_get() { return get_repeatedly; }
SessionKernel repeated_sum() { return reduce_tile<int32_t, Sum>; }
SessionKernel repeated_pull() { return pull_parts<int32_t, Sum>; }
SessionKernel stream_through_one_buffer() { return stream_pieces; }
SessionKernel put_by_address() { return move_by_address<false>; }
SessionKernel get_by_address() { return move_by_address<true>; }
SessionKernel counted_sum_by_address() { return combine_by_address<false>; }
SessionKernel pull_by_address() { return combine_by_address<true>; }
SessionKernel put_with_group_fences() { return put_and_fence_as_group; }
SessionKernel get_and_report() { return get_twice; }

}  // namespace heddle::test
