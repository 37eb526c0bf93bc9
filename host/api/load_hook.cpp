// Linked into each binary after its own objects, so this constructor runs when the CUDA runtime knows all of
// its state blocks. A binary that is loaded after init can then launch kernels at once.
#include <heddle/abi/state_block.hpp>

void heddle_load_hook() noexcept {}

namespace {

__attribute__((constructor)) void fill_state_blocks() { heddle_fill_state_blocks(); }

}  // namespace
