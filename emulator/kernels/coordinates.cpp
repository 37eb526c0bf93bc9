// Alone in a file that always has full debug information, so that gdb knows their types.
#include "heddle_emulator/threads.hpp"

__thread uint3 threadIdx;
__thread uint3 blockIdx;
__thread dim3 blockDim;
__thread dim3 gridDim;
