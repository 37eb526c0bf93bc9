#include "emulator/kernels/block.hpp"

#include <pthread.h>

#include <cstdio>

#include "emulator/kernels/grid.hpp"
#include "emulator/kernels/shared_memory.hpp"
#include "emulator/kernels/watchdog.hpp"
#include "emulator/machine.hpp"
#include "heddle_emulator/threads.hpp"

namespace heddle::emulator {
namespace {

constexpr int kSpinsPerTurn = 32;
constexpr int kLagUndrawn = -1;

thread_local Block* current_block = nullptr;

template <class Index>
uint3 coordinates(Index index, dim3 shape) {
  if (index < shape.x) return {static_cast<unsigned>(index), 0, 0};
  const Index row = index / shape.x;
  return {static_cast<unsigned>(index % shape.x), static_cast<unsigned>(row % shape.y),
          static_cast<unsigned>(row / shape.y)};
}

/// How many passes a thread sits out after it starts or leaves a barrier. In lockstep, any barrier or wait
/// would do the work of a missing one, so one warp in four falls behind, and one lane in another.
int draw_lag(uint64_t salt, int thread) {
  const uint64_t bits = Random(salt + thread / kWarpSize)();
  const bool chosen_lane = static_cast<int>(bits / 4 % kWarpSize) == thread % kWarpSize;
  return bits % 4 == 0 || (bits % 4 == 1 && chosen_lane) ? 1 << (bits >> 62) : 0;
}

std::string to_string(uint3 place) {
  return "(" + std::to_string(place.x) + "," + std::to_string(place.y) + "," + std::to_string(place.z) + ")";
}

}  // namespace

Block::Block(Grid& grid) : grid_(grid), fibers_(volume(grid.launch().block)) {
  machine::use_device(grid.launch().device);
  current_block = this;
  blockDim = grid.launch().block;
  gridDim = grid.launch().grid;
  pthread_getcpuclockid(pthread_self(), &cpu_clock_);
  watch(*this);
}

Block::~Block() {
  unwatch(*this);
  current_block = nullptr;
}

Block* Block::current() { return current_block; }

void Block::run(uint64_t index) {
  index_ = index;
  blockIdx = coordinates(index, gridDim);
  random_ = Random(Random(grid_.seed() + index)());
  live_ = static_cast<int>(fibers_.size());
  ready_.clear();
  for (int thread = 0; thread < live_; ++thread) ready_.push_back(thread);
  lags_.assign(live_, kLagUndrawn);
  barriers_.reset(live_);
  backoff_.reset();
  prepare_dynamic_shared_memory(grid_.launch().shared_bytes);
  machine::on_block_begin(live_);

  while (sticky_error() == 0) {
    run_pass();
    if (live_ == 0 || sticky_error() != 0) break;
    if (!pass_.lagged) barriers_.release_converged();
    if (ready_.empty()) report_deadlock();
    machine::on_pass(!pass_.progressed && !pass_.lagged && (pass_.polled || pass_.spun));
    pace();
  }
  for (Fiber& fiber : fibers_) {
    if (fiber.started()) fiber.discard(stacks_);
  }
  machine::on_block_end(sticky_error() != 0);
}

/// Runs each ready thread until it waits, in an order drawn from the seed.
void Block::run_pass() {
  pass_ = {};
  this_pass_.swap(ready_);
  ready_.clear();
  const uint64_t salt = random_();
  for (size_t left = this_pass_.size(); left > 0 && sticky_error() == 0; --left) {
    std::swap(this_pass_[(random_() >> 32) * left >> 32], this_pass_[left - 1]);
    const int thread = this_pass_[left - 1];
    int& lag = lags_[thread];
    if (lag == kLagUndrawn) lag = draw_lag(salt, thread);
    if (lag == 0) {
      run_thread(thread);
    } else {
      --lag;
      pass_.lagged = true;
      ready_.push_back(thread);
    }
  }
}

void Block::run_thread(int thread) {
  Fiber& fiber = fibers_[thread];
  if (!fiber.started()) fiber.start(thread_main, stacks_);
  thread_.store(thread, std::memory_order_relaxed);
  threadIdx = coordinates(static_cast<unsigned>(thread), blockDim);
  spins_ = 0;
  thread_ended_ = false;
  in_thread_ = true;
  fiber.resume();
  in_thread_ = false;
  if (!thread_ended_) return;
  fiber.discard(stacks_);
  barriers_.leave(thread);
  --live_;
  note_progress();
}

void Block::pace() {
  if (pass_.progressed) backoff_.reset();
  // It may be waiting for a block that has not started.
  if (pass_.polled) grid_.fill_gpu();
  if (pass_.polled && !pass_.progressed && !pass_.spun && !pass_.parked && !pass_.lagged) {
    backoff_.rest();
  } else if (pass_.polled || pass_.spun) {
    backoff_.share();
  }
}

void Block::thread_main() noexcept {
  const Launch& launch = current_block->grid_.launch();
  launch.body(launch.closure.data());
  current_block->abandon_thread();
}

void Block::abandon_thread() {
  thread_ended_ = true;
  fibers_[thread()].leave();
}

void Block::note_progress() {
  pass_.progressed = true;
  beat();
}

void Block::yield() {
  pass_.polled = true;
  beat();
  ready_.push_back(thread());
  fibers_[thread()].suspend();
}

void Block::may_spin() {
  if (++spins_ < kSpinsPerTurn) return;
  pass_.spun = true;
  ready_.push_back(thread());
  fibers_[thread()].suspend();
}

uint32_t Block::park() {
  pass_.parked = true;
  lags_[thread()] = kLagUndrawn;
  beat();
  fibers_[thread()].suspend();
  return barriers_.result(thread());
}

void Block::report_deadlock() {
  std::fprintf(stderr, "heddle emulator: %s: deadlock: its %d remaining threads wait for each other:%s\n",
               describe().c_str(), live_, barriers_.describe().c_str());
  raise_sticky_error(cudaErrorLaunchFailure);
}

std::string Block::describe() const {
  const Launch& launch = grid_.launch();
  return "kernel " + std::string(launch.name) + ", block " +
         to_string(coordinates(index_.load(), launch.grid));
}

std::string Block::describe_thread() const {
  return describe() + ", thread " +
         to_string(coordinates(static_cast<unsigned>(thread()), grid_.launch().block));
}

uint64_t Block::cpu_nanoseconds() const {
  timespec time{};
  clock_gettime(cpu_clock_, &time);
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

}  // namespace heddle::emulator
