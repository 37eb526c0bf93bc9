// Does what its argument says, for the checks that need a process of their own.
#include <cstring>

__global__ void print_order() { printf("%u ", threadIdx.x); }

__global__ void stuck(const volatile int* flag) {
  for (;;) {
    if (threadIdx.y != 2 || *flag != 0) return;
  }
}

__global__ void overrun(int index) {
  extern __shared__ int slots[];
  slots[index] = 1;  // Where gdb and AddressSanitizer stop.
}

int main(int /*count*/, char** arguments) {
  static int flag = 0;
  if (strcmp(arguments[1], "order") == 0) print_order<<<1, 16>>>();
  if (strcmp(arguments[1], "stuck") == 0) stuck<<<1, dim3(1, 4)>>>(&flag);
  if (strcmp(arguments[1], "overrun") == 0) overrun<<<1, 1, 7 * sizeof(int)>>>(7);
  if (strcmp(arguments[1], "call") == 0) print_order();
  if (strcmp(arguments[1], "assert") == 0) assert(flag == 1);
  return cudaDeviceSynchronize();
}
