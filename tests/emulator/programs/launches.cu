// Every way to write a kernel, a launch or a shared array that the wrapper must understand. Prints "ok".
#include <cooperative_groups.h>

#include <string>

namespace cg = cooperative_groups;

static int* result;
static int failures = 0;

static void expect(int wanted, int line) {
  const cudaError_t launched = cudaGetLastError();
  const cudaError_t ran = cudaDeviceSynchronize();
  if (launched != cudaSuccess || ran != cudaSuccess || *result != wanted) {
    printf("line %d: got %d, wanted %d (%s, %s)\n", line, *result, wanted, cudaGetErrorName(launched),
           cudaGetErrorName(ran));
    ++failures;
  }
  *result = 0;
}
#define EXPECT(wanted) expect(wanted, __LINE__)
#define LAUNCH(kernel, threads, ...) kernel<<<1, threads>>>(__VA_ARGS__)

__global__ void add(int* sum, int value = 7);
__global__ void add(int* sum, int value) { atomicAdd(sum, value); }
__global__ void add(int* sum, double value, const void* /*unused*/) { atomicAdd(sum, int(value * 2)); }
extern "C" __global__ void with_default(int* __restrict__ sum, const int value = 3) { *sum = value; }

namespace outer::inner {
template <class T, int N>
static __global__ void __launch_bounds__(N, 2) scaled(int* sum, T value) {
  if (threadIdx.x != 0) return;
  *sum = int(value) * N;
}
}  // namespace outer::inner

template <class T>
struct Box {
  T value;
  static constexpr int kThreads = 4;
};
template <class T>
__global__ typename std::enable_if<(sizeof(T) > 1)>::type unbox(int* sum, T box) {
  atomicAdd(sum, ++box.value);
}
template <class... Values>
__launch_bounds__(64) __global__ void pack(int* sum, Values... values) {
  *sum = (values + ... + 0);
}
template <class F>
__global__ void call(int* sum, F function) {
  *sum = function(5);
}
template <int N>
__global__ void constant(int* sum) {
  *sum = N;
}
template <>
__global__ void constant<0>(int* sum) {
  *sum = -1;
}
template __global__ void constant<9>(int*);
static __global__ void never_launched() {}
inline __global__ void never_launched_inline() {}
__global__ void name_length(int* sum) { *sum = int(strlen(__func__)); }

extern __shared__ int file_scope[];
template <class T>
__device__ T* dynamic_array() {
  extern __shared__ __align__(16) unsigned char bytes[];
  return reinterpret_cast<T*>(bytes);
}
__global__ void shared_forms(int* sum) {
  __shared__ alignas(64) int aligned[2], scalar;
  alignas(32) static __shared__ char front[3];
  volatile __shared__ int flag;
  __shared__ extern int rows[][2];
  __shared__ struct {
    int a, b;
  } anonymous;
  if (threadIdx.x == 0) {
    aligned[1] = 1, scalar = 2, front[2] = 4, flag = 8, anonymous.b = 16;
    file_scope[3] = 32;
  }
  cg::this_thread_block().sync();
  const bool placed =
      uintptr_t(aligned) % 64 == 0 && uintptr_t(front) % 32 == 0 && dynamic_array<int>() == rows[0];
  if (threadIdx.x == 1 && placed) *sum = aligned[1] + scalar + front[2] + flag + anonymous.b + rows[1][1];
}

__global__ void volatile_spins(int* sum) {
  volatile __shared__ int turn;
  if (threadIdx.x == 0) turn = 0;
  __syncthreads();
  const int me = threadIdx.x;
  int seen;
  // clang-format off
  if (me % 3 == 0) while (turn != me);
  if (me % 3 == 1) while (turn != me) {}
  if (me % 3 == 2) do { seen = turn; } while (seen != me);
  // clang-format on
  *sum = *sum * 2 % 1000 + me;
#pragma unroll
  for (int i = 0; i < 1; ++i) turn = me + 1;
}

constexpr int count_down(int n) {
  while (--n > 0) {
  }
  return n;
}
static_assert(count_down(3) == 0);

template <class T>
T operator<<(Box<T> box, int bits) {
  return box.value << bits;
}

struct Launcher {
  void (*kernel)(int*) = constant<9>;
};

__global__ void greet(int from) { printf("o%c\n", from); }

static int nested() {
  add<<<1, 1>>>(result, 100);
  return 1;
}

int main() {
  cudaMallocManaged(&result, sizeof(int));
  *result = 0;
  // clang-format off
  add<<<2, 3>>>(result); EXPECT(42);
  add<<<dim3(2, 2), dim3{1, 2, 3}, 0, cudaStreamPerThread>>>(result, 0.5, NULL); EXPECT(24);
  with_default << <1, 1 >> > (result); EXPECT(3);
  LAUNCH(add, 5, result, 2); EXPECT(10);
  ::outer::inner::scaled<float, 32><<<1, 64 >> 1>>>(result, 2); EXPECT(64);
  unbox<Box<int>><<<1, Box<Box<int>>::kThreads>>>(result, {10}); EXPECT(44);
  pack<<<1,
         1>>>(result, 1, 2,
              3); EXPECT(6);
  const int offset = 4;
  call<<<1, 1>>>(result, [=] __device__(int x) { return x + offset; }); EXPECT(9);
  if (offset < 0) constant<1><<<1, 1>>>(result); else constant<0><<<1, 1>>>(result);
  EXPECT(-1);
  offset > 0 ? constant<(3 > 2)><<<1, 1>>>(result) : constant<2><<<1, 1>>>(result); EXPECT(1);
  void (*table[])(int*) = {constant<5>, constant<6>};
  if (offset > 0) (*table[0])<<<1, 1>>>(result);
  EXPECT(5);
  for (int i = 1; i < 2; ++i) table[i]<<<1, 1>>>(result);
  EXPECT(6);
  Launcher launcher, *pointer = &launcher;
  switch (offset) { case 4: pointer->kernel<<<1, 1>>>(result); } EXPECT(9);
  [&] { return launcher.kernel<<<1, 1>>>(result); }(); EXPECT(9);
  add<<<1, 3>>>(result, nested()); EXPECT(103);
  name_length<<<1, 1>>>(result); EXPECT(11);
  shared_forms<<<1, 2, 16>>>(result); EXPECT(63);
  volatile_spins<<<1, 6>>>(result); EXPECT(57);
  *result = operator<<<int>(Box<int>{1'000}, 1); EXPECT(2000);
  *result = int(std::string("k<<<1, 1>>>(\")" R"x(" __shared__ )" <<<)x").size()) + ('"' == '\''); EXPECT(33);
  // clang-format on
  void* arguments[] = {&result};
  cudaLaunchKernel(reinterpret_cast<const void*>(constant<77>), 1, 1, arguments);
  EXPECT(77);

  if (failures == 0) greet<<<1, 1>>>('k');
  return cudaDeviceSynchronize() != cudaSuccess || failures != 0;
}
