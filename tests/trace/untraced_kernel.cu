#include <heddle/device.cuh>

// Of a scope that the traced file does not use: the emulator's linker would keep one copy of a shared
// function.
__global__ void untraced_sync() { heddle::sync(heddle::Warpgroup{}, heddle::Team::world()); }
