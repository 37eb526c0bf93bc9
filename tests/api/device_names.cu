// Every name of names.txt is declared in a CUDA file, and each device name is compiled and linked.
// NAMES_TO_COMPILE is a sample, or all of them in the full run on the emulator.
#include <nvshmemx.h>

#include <type_traits>

#define ONLY_IN_CXX(entry) entry
#define HOST(name) static_assert(std::is_function_v<decltype(name)>);
#define BOTH HOST
#define DEVICE HOST
#include "names.inc"
#undef HOST
#undef BOTH
#undef DEVICE

// The spellings stand for the types that NVSHMEM's manual gives them.
#define SPELLS(spelling, T) static_assert(std::is_same_v<decltype(nvshmem_##spelling##_g), T(const T*, int)>);
// clang-format off
SPELLS(bfloat16, __nv_bfloat16) SPELLS(half, half) SPELLS(float, float) SPELLS(double, double)
SPELLS(char, char) SPELLS(schar, signed char) SPELLS(short, short) SPELLS(int, int) SPELLS(long, long)
SPELLS(longlong, long long) SPELLS(uchar, unsigned char) SPELLS(ushort, unsigned short) SPELLS(uint, unsigned)
SPELLS(ulong, unsigned long) SPELLS(ulonglong, unsigned long long) SPELLS(size, size_t) SPELLS(ptrdiff, ptrdiff_t)
SPELLS(int8, int8_t) SPELLS(int16, int16_t) SPELLS(int32, int32_t) SPELLS(int64, int64_t)
SPELLS(uint8, uint8_t) SPELLS(uint16, uint16_t) SPELLS(uint32, uint32_t) SPELLS(uint64, uint64_t)
    // clang-format on

    using Function = void(*)();

#define HOST(name)
#define DEVICE(name) *functions++ = reinterpret_cast<Function>(&name);
#define BOTH DEVICE
__global__ void take_addresses(Function* functions) {
#include NAMES_TO_COMPILE
}

int main() { return nvshmemx_init_status() == NVSHMEM_STATUS_NOT_INITIALIZED ? EXIT_SUCCESS : EXIT_FAILURE; }
