#include "perftest/data.hpp"

// Nothing here uses Heddle, and types are run-time values: floats are small integers, whose sums and
// products come out the same in any order.
namespace heddle::perftest {
namespace {

using abi::Operator;
using abi::Type;

struct Element {
  int slot;
  size_t index;
};

__device__ uint64_t mix(uint64_t bits) {
  bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15ULL;
  bits = (bits ^ bits >> 29) * 0xd6e8feb86659fd93ULL;
  return bits ^ bits >> 32;
}

__device__ bool reduces_floats(const Work& work) {
  return work.op != Operator::none && work.type >= Type::f16;
}
__device__ bool is_signed(Type type) {
  return type == Type::i8 || type == Type::i16 || type == Type::i32 || type == Type::i64 || type >= Type::f16;
}

/// A source element of `pe` as a number: sign-extended where the type has a sign.
__device__ int64_t input(const Work& work, int pe, Element at) {
  const uint64_t stream = uint64_t{work.salt} << 40 ^ static_cast<uint64_t>(at.slot) << 16 ^ pe;
  uint64_t bits = mix(mix(stream + 1) + at.index);
  if (reduces_floats(work)) {
    if (work.op == Operator::prod) {
      const bool holds_factor = at.index % static_cast<size_t>(work.pes) == static_cast<size_t>(pe);
      return (holds_factor ? static_cast<int64_t>(bits % 7) + 1 : 1) * (bits >> 63 != 0 ? -1 : 1);
    }
    const int64_t most = work.width >= 4 ? 4095 : work.width == 2 ? 31 : 3;
    return static_cast<int64_t>(bits % static_cast<uint64_t>(2 * most + 1)) - most;
  }
  // Keep the result from going to all zeros or all ones.
  if (work.op == Operator::prod) bits |= 1;
  if (work.op == Operator::bit_and) bits |= mix(bits) | mix(~bits);
  if (work.op == Operator::bit_or) bits &= mix(bits) & mix(~bits);
  const int spare = 64 - 8 * work.width;
  return is_signed(work.type) ? static_cast<int64_t>(bits << spare) >> spare
                              : static_cast<int64_t>(bits << spare >> spare);
}

__device__ uint64_t combine(const Work& work, uint64_t a, uint64_t b) {
  const bool less = is_signed(work.type) ? static_cast<int64_t>(a) < static_cast<int64_t>(b) : a < b;
  // clang-format off
  switch (work.op) {
    case Operator::prod: return a * b;
    case Operator::min: return less ? a : b;
    case Operator::max: return less ? b : a;
    case Operator::bit_and: return a & b;
    case Operator::bit_or: return a | b;
    case Operator::bit_xor: return a ^ b;
    default: return a + b;
  }
  // clang-format on
}

__device__ int64_t output(const Work& work, Element at) {
  const size_t mine = static_cast<size_t>(work.pe) * work.count;
  const auto sender = static_cast<int>(at.index / work.count);
  switch (work.operation) {
    case Operation::alltoall:
      return input(work, sender, {at.slot, mine + at.index % work.count});
    case Operation::fcollect:
      return input(work, sender, {at.slot, at.index % work.count});
    case Operation::broadcast:
      return input(work, (work.first_root + at.slot) % work.pes, at);
    case Operation::reducescatter:
      at.index += mine;
      [[fallthrough]];
    case Operation::reduce: {
      auto total = static_cast<uint64_t>(input(work, 0, at));
      for (int pe = 1; pe < work.pes; ++pe) {
        total = combine(work, total, static_cast<uint64_t>(input(work, pe, at)));
      }
      return static_cast<int64_t>(total);
    }
    case Operation::get:
      return input(work, work.next_pe(), at);
    case Operation::put_signal:
      return input(work, work.partner(), at);
    case Operation::atomic: {
      const auto visits = static_cast<uint64_t>((work.calls - at.slot + work.slots - 1) / work.slots);
      return static_cast<int64_t>(visits * static_cast<uint64_t>(input(work, work.previous_pe(), at)));
    }
    default:
      return input(work, work.previous_pe(), at);
  }
}

__device__ uint64_t bits_of(const Work& work, int64_t value) {
  if (!reduces_floats(work)) return static_cast<uint64_t>(value) & ~uint64_t{0} >> (64 - 8 * work.width);
  const int exponent_bits = work.type == Type::f64                              ? 11
                            : work.type == Type::f32 || work.type == Type::bf16 ? 8
                            : work.type == Type::e4m3                           ? 4
                                                                                : 5;
  return encode_float(value, exponent_bits, 8 * work.width - 1 - exponent_bits);
}

__device__ unsigned char* bytes_at(const Work& work, char* buffer, Element at) {
  return reinterpret_cast<unsigned char*>(buffer) + static_cast<size_t>(at.slot) * work.slot_bytes +
         at.index * static_cast<size_t>(work.width);
}

__device__ void write(const Work& work, char* buffer, Element at, uint64_t bits) {
  unsigned char* bytes = bytes_at(work, buffer, at);
  for (int i = 0; i < work.width; ++i) bytes[i] = static_cast<unsigned char>(bits >> 8 * i);
}

__device__ uint64_t read(const Work& work, char* buffer, Element at) {
  const unsigned char* bytes = bytes_at(work, buffer, at);
  uint64_t bits = 0;
  for (int i = 0; i < work.width; ++i) bits |= uint64_t{bytes[i]} << 8 * i;
  return bits;
}

template <class Visit>
__device__ void for_each(const Work& work, bool block_per_pe, Visit visit) {
  const size_t per_slot = work.count * static_cast<size_t>(block_per_pe ? work.pes : 1);
  const size_t step = size_t{gridDim.x} * blockDim.x;
  for (size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < per_slot * work.slots; i += step) {
    visit(Element{static_cast<int>(i / per_slot), i % per_slot});
  }
}

template <class Visit>
__device__ void for_each_output(const Work& work, Visit visit) {
  for_each(work, work.operation == Operation::alltoall || work.operation == Operation::fcollect, visit);
}

__global__ void fill(const Work work) {
  for_each(work, work.operation == Operation::alltoall || work.operation == Operation::reducescatter,
           [&](Element at) { write(work, work.src, at, bits_of(work, input(work, work.pe, at))); });
  for_each_output(work, [&](Element at) {
    write(work, work.dst, at, work.operation == Operation::atomic ? 0 : ~bits_of(work, output(work, at)));
  });
}

__global__ void check(const Work work, unsigned long long* wrong) {
  unsigned long long mine = 0;
  for_each_output(work,
                  [&](Element at) { mine += read(work, work.dst, at) != bits_of(work, output(work, at)); });
  if (mine != 0) atomicAdd(wrong, mine);
}

template <class... Extra>
cudaError_t enqueue(void (*kernel)(Work, Extra...), Work work, cudaStream_t stream, Extra... extra) {
  if (work.count == 0) return cudaSuccess;
  work.staging_bytes = 0;
  const size_t wanted = work.slot_bytes * static_cast<size_t>(work.slots) / (32 << 10) + 1;
  return launch_kernel(kernel, {static_cast<unsigned>(wanted < 512 ? wanted : 512), 128, false, stream}, work,
                       extra...);
}

}  // namespace

cudaError_t enqueue_fill(const Work& work, cudaStream_t stream) { return enqueue(fill, work, stream); }

cudaError_t enqueue_check(const Work& work, unsigned long long* wrong, cudaStream_t stream) {
  return enqueue(check, work, stream, wrong);
}

}  // namespace heddle::perftest
