// What kernels call: the functions behind the prelude and the thread hooks.
#include <algorithm>
#include <cstdio>

#include "emulator/kernels/block.hpp"
#include "emulator/kernels/grid.hpp"
#include "emulator/kernels/sanitizer.hpp"
#include "emulator/machine.hpp"
#include "heddle_emulator/atomics.hpp"
#include "heddle_emulator/intrinsics.hpp"

// <assert.h> declares it only without NDEBUG.
extern "C" [[noreturn]] void c_library_assert_fail(const char*, const char*, unsigned,
                                                   const char*) asm("__assert_fail");

namespace heddle::emulator {
namespace {

constexpr unsigned kLongestNanosleep = 1'000'000;

Block& running_block(const char* call) {
  if (!in_kernel()) fatal(std::string(call) + " was called from host code; it exists only in kernels.");
  return *Block::current();
}

}  // namespace

bool in_kernel() { return Block::current() != nullptr && Block::current()->in_thread(); }
uint64_t launch_id() { return Block::current()->grid().seed(); }
int thread_index() { return Block::current()->thread(); }

void note_progress() {
  if (Block* block = Block::current()) block->note_progress();
}

uint64_t random_bits() {
  thread_local Random outside_kernels(process_seed());
  return Block::current() != nullptr ? Block::current()->random_bits() : outside_kernels();
}

void yield() {
  if (in_kernel()) {
    Block::current()->yield();
  } else {
    std::this_thread::yield();
  }
}

bool may_spin() {
  if (in_kernel()) Block::current()->may_spin();
  return true;
}

void sleep_for(unsigned duration) {
  Block& block = running_block("__nanosleep");
  const uint64_t end = nanoseconds() + std::min(duration, kLongestNanosleep);
  do {
    block.yield();
  } while (nanoseconds() < end);
}

int block_barrier(bool predicate) {
  Block& block = running_block("__syncthreads");
  block.barriers().arrive_in_block(block.thread(), 0, 0, predicate);
  return static_cast<int>(block.park());
}

void named_barrier(int id, int threads) {
  Block& block = running_block("bar.sync");
  if (id < 0 || id >= Barriers::kNamed || threads <= 0 || threads % kWarpSize != 0) {
    fault(cudaErrorIllegalInstruction, "bar.sync " + std::to_string(id) + ", " + std::to_string(threads) +
                                           " needs a barrier below 16 and a multiple of 32 threads.");
  }
  block.barriers().arrive_in_block(block.thread(), id, threads / kWarpSize, false);
  block.park();
}

uint32_t warp_exchange(uint32_t mask, uint64_t value, uint64_t* values) {
  Block& block = running_block("A warp function");
  if ((mask >> block.thread() % kWarpSize & 1U) == 0) {
    fault(cudaErrorIllegalInstruction,
          "the mask of a __syncwarp, shuffle or vote leaves out the calling lane.");
  }
  block.barriers().arrive_in_warp(block.thread(), mask, value, values);
  return block.park();
}

uint32_t converged_lanes() {
  Block& block = running_block("__activemask");
  block.barriers().arrive_at_site(block.thread(), __builtin_return_address(0));
  return block.park();
}

bool launched_cooperatively() { return running_block("grid_group::is_valid").grid().launch().cooperative; }

void grid_barrier() {
  Block& block = running_block("grid_group::sync");
  if (!launched_cooperatively()) {
    fault(cudaErrorLaunchFailure,
          "a grid can synchronise only if cudaLaunchCooperativeKernel or nvshmemx_collective_launch started "
          "it.");
  }
  block_barrier(false);
  if (block.thread() == 0) {
    machine::on_thread_fence();
    const uint64_t ticket = block.grid().arrive();
    block.note_progress();
    while (!block.grid().barrier_open(ticket)) block.yield();
    machine::on_thread_fence();
  }
  block_barrier(false);
}

void thread_fence() {
  Block& block = running_block("__threadfence");
  machine::on_thread_fence();
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  block.may_spin();
}

void before_atomic(const void* address, unsigned bytes) {
  Block& block = running_block("An atomic function");
  if (reinterpret_cast<uintptr_t>(address) % bytes != 0) {
    fault(cudaErrorMisalignedAddress,
          "an atomic on " + std::to_string(bytes) + " bytes has a misaligned address.");
  }
  block.may_spin();
  machine::on_user_atomic(address);
}

void fault(int error, const std::string& message) {
  if (!in_kernel()) fatal(message);
  if (sticky_error() == 0) {
    std::fflush(stdout);
    std::fprintf(stderr, "heddle emulator: %s: %s\n", Block::current()->describe_thread().c_str(),
                 message.c_str());
  }
  raise_sticky_error(error);
  // The caller's frame, which owns the message, is never unwound.
  if (sanitized()) __lsan_ignore_object(message.data());
  Block::current()->abandon_thread();
}

void trap() { fault(cudaErrorLaunchFailure, "__trap() was called."); }

void assert_fail(const char* message, const char* file, unsigned line, const char* function) {
  if (!in_kernel()) c_library_assert_fail(message, file, line, function);
  if (sticky_error() == 0) {
    std::fflush(stdout);
    std::fprintf(stderr, "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n", file,
                 line, function, blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y, threadIdx.z,
                 message);
  }
  raise_sticky_error(cudaErrorAssert);
  Block::current()->abandon_thread();
}

}  // namespace heddle::emulator

extern "C" [[noreturn]] void heddle_emulator_assert_fail(const char* message, const char* file, unsigned line,
                                                         const char* function) noexcept {
  heddle::emulator::assert_fail(message, file, line, function);
}
