// A job of two PEs that makes the one mistake that its argument names. It must not reach its end.
#include <nvshmem_host.h>

#include <cstdio>
#include <heddle/fabric.cuh>
#include <string>

#include "tests/fabric/staged_kernels.hpp"
#include "tests/fabric/word_kernels.hpp"
#include "tests/support/launch.hpp"

namespace heddle::test {
namespace {

struct Put {
  char* dst;
  char* src = nullptr;  ///< shared memory, if null
  size_t bytes = 64;
  int pe = 1;
  int team = -1;  ///< the target instead of `pe`, unless it is -1
  uint64_t* counter = nullptr;
  bool by_address = false;
};

__global__ void put_once(Put put) {
  __shared__ fabric::Workspace workspace;
  __shared__ __align__(16) char tile[512];
  const char* src = put.src == nullptr ? tile : put.src;
  fabric::Session session(Block{}, workspace);
  if (put.counter != nullptr) {
    session.put(Block{}, fabric::on(put.pe, put.dst), src, put.bytes, fabric::Counter{put.counter});
  } else if (put.by_address) {
    session.put(Block{}, fabric::address_of(fabric::on(put.pe, put.dst)), src, put.bytes);
  } else if (put.team != -1) {
    session.put(Block{}, fabric::across(put.team, put.dst), src, put.bytes);
  } else {
    session.put(Block{}, fabric::on(put.pe, put.dst), src, put.bytes);
  }
}

void misuse_session(const std::string& mistake, char* heap, char* local) {
  Put put{heap};
  if (mistake == "pe") put.pe = 2;
  if (mistake == "team") put.team = 9;
  if (mistake == "heap") put.dst = local;
  if (mistake == "shared") put.src = local;
  if (mistake == "address") put.dst += 8;
  if (mistake == "size") put.bytes = 24;
  if (mistake == "counter") put.counter = reinterpret_cast<uint64_t*>(heap + 1032);
  if (mistake == "counter_inside") put.counter = reinterpret_cast<uint64_t*>(heap);
  if (mistake == "no_address") put = {.dst = local, .by_address = true};
  if (nvshmem_my_pe() == 0) run({.threads = 32}, put_once, put);
}

void misuse_staging(const std::string& mistake, char* heap, char* local) {
  StagedCall call{abi::Kind::fcollect,
                  Elements::ints,
                  reinterpret_cast<unsigned char*>(heap),
                  reinterpret_cast<unsigned char*>(local),
                  64,
                  0,
                  1024};
  if (mistake == "small") call.staging_bytes = 240;
  if (mistake == "misaligned") call.staging_offset = 8;
  const bool staged = mistake != "none" && (mistake != "one" || nvshmem_my_pe() == 0);
  run({.threads = 32, .shared_bytes = 2048}, staged ? staged_block_kernel() : unstaged_kernel(), call);
}

void misuse_word(const std::string& mistake, char* heap, char* local) {
  WordStep step{WordCall::add, true, 4, 0, 1, 0};
  if (mistake == "half") step = {WordCall::half_add, false, 2, 0, 0, 0};
  if (mistake == "address") step.offset = 2;
  check(cudaMemcpy(local, &step, sizeof step, cudaMemcpyDefault), "cudaMemcpy");
  run({.threads = kLendingThreads, .shared_bytes = kLendingSharedBytes}, word_kernel(),
      WordSteps{reinterpret_cast<unsigned char*>(heap), reinterpret_cast<WordStep*>(local), 1, 1});
}

}  // namespace
}  // namespace heddle::test

int main(int argc, char** argv) try {
  using namespace heddle::test;
  if (argc != 3) return 2;
  int gpus = 0;
  check(cudaGetDeviceCount(&gpus), "cudaGetDeviceCount");
  nvshmem_init();
  check(cudaSetDevice(nvshmem_my_pe() % gpus), "cudaSetDevice");
  auto* heap = static_cast<char*>(nvshmem_align(256, 4096));
  char* local = nullptr;
  check(cudaMalloc(&local, 4096), "cudaMalloc");
  const std::string part = argv[1];
  (part == "session" ? misuse_session : part == "word" ? misuse_word : misuse_staging)(argv[2], heap, local);
  nvshmem_finalize();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
