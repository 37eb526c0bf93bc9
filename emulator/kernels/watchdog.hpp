// Looks after blocks from outside, since a thread that spins in plain C++ never reaches the scheduler.
// It starts the blocks that such a thread may be waiting for, and in the end reports it.
#pragma once

namespace heddle::emulator {

class Block;

void watch(Block& block);
void unwatch(Block& block);

}  // namespace heddle::emulator
