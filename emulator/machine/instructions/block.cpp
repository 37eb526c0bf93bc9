// The life of a block, as the execution half announces it.
#include "emulator/machine/instructions/block.hpp"

#include <sched.h>

#include <memory>

#include "emulator/machine.hpp"
#include "emulator/machine/instructions/places.hpp"

namespace heddle::emulator::machine {

constinit thread_local Block* current_block = nullptr;

void on_block_begin(int threads) {
  thread_local const std::unique_ptr<Block> storage = std::make_unique<Block>();
  Block& block = *(current_block = storage.get());
  block.device = std::max(current_device(), 0);
  block.threads = threads;
  block.loads_until_yield = Block::kLoadsPerYield;
  block.dice.seed(random_bits());
  block.stores.seed(random_bits());
  block.transfers.reset(random_bits());
  block.barriers.clear();
  block.meetings = {};
}

void on_block_end(bool failed) {
  Block& block = running_block();
  if (!failed) {
    block.transfers.finish();
    check(!block.barriers.busy(), Trap::instruction, "mbarrier",
          "the block ended with bulk or fabric operations that it never waited for");
    // A peer that has been told too early gets the chance to read what is still missing.
    if (block.stores.holds_weak()) sched_yield();
  }
  block.stores.release();
  block.traffic.publish(block.device);
  block.chains.publish(block.threads);
  current_block = nullptr;
}

void on_pass(bool idle) {
  Block& block = running_block();
  block.transfers.advance();
  block.stores.age(idle);
}

void on_threads_met(std::span<const int> threads) { running_block().chains.join(threads); }

void on_thread_fence() {
  if (current_block != nullptr) current_block->stores.release();
}

void on_user_atomic(const void* address) {
  Block* block = current_block;
  if (block != nullptr) block->stores.settle(place_of("atom", address, block->device, true).canonical);
}

}  // namespace heddle::emulator::machine
