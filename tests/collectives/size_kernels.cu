#include "tests/collectives/size_kernels.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/data.hpp"
#include "tests/support/launch.hpp"

namespace heddle::test {
namespace {

__device__ size_t first_index() { return size_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ size_t index_step() { return size_t{gridDim.x} * blockDim.x; }

__global__ void fill(char* buffer, size_t bytes, int rank) {
  for (size_t i = first_index(); i < bytes; i += index_step()) buffer[i] = static_cast<char>(noise(rank, i));
}

__device__ uint64_t expected(const ByteCall& call, size_t i) {
  const size_t own_block = call.rank * call.count;
  if (call.kind == abi::Kind::broadcast) return noise(call.root, i);
  if (call.kind == abi::Kind::fcollect || call.kind == abi::Kind::alltoall) {
    return noise(static_cast<int>(i / call.count),
                 i % call.count + (call.kind == abi::Kind::alltoall ? own_block : 0));
  }
  uint64_t sum = 0;
  for (int rank = 0; rank < call.members; ++rank)
    sum += noise(rank, i + (call.kind == abi::Kind::reduce ? 0 : own_block));
  return sum;
}

__global__ void count_wrong(ByteCall call, const char* dst, size_t bytes, unsigned long long* total) {
  unsigned long long wrong = 0;
  for (size_t i = first_index(); i < bytes; i += index_step())
    wrong += dst[i] != static_cast<char>(expected(call, i)) ? 1 : 0;
  if (wrong != 0) atomicAdd(total, wrong);
}

Shape shape() { return emulated() ? Shape{} : Shape{.blocks = 1024, .threads = 256}; }

}  // namespace

void fill_with_noise(char* buffer, size_t bytes, int rank) { run(shape(), fill, buffer, bytes, rank); }

size_t count_wrong_bytes(const ByteCall& call, const char* dst, size_t bytes) {
  const Buffer<unsigned long long> total(Memory::local, 1);
  total.write({0});
  run(shape(), count_wrong, call, dst, bytes, total.data());
  return total.read()[0];
}

}  // namespace heddle::test
