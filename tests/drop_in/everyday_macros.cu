// Compiles only if a program's own macros neither break the headers nor are changed by them.
#define Real float
#define Int float
#define Integer float
#define Float float
#define Double float
#define Number float
#define Scalar float
#define Complex float
#define Value float
#define Element float
#define Word float
#define Type float
#define T float
#define U float
#define P float
#define C float
#define G float
#define L float
#define Index float
#define Count float
#define Bytes float
#define Bits float
#define Result float
#define Unit float
#define Pair float
#define N 64
#define M 64
#define K 64
#define D 64
#define NX 64
#define NY 64
#define NZ 64
#define DIM 64
#define SIZE 64
#define BLOCK 64
#define THREADS 64
#define TILE 64
#define PE 64
#define ROOT 64
#define RANK 64
#define Block 64
#define Grid 64
#define Warp 64
#define Thread 64
#define Tile 64
#define Row 64
#define Order 64
#define Range 64
#define Step 64
#define Start 64
#define End 64
#define Limit 64
#define Size 64
#define State 64
#define Team 64
#define Total 64
#define Mask 64
#define Stage 64
#define Part 64
#define File 64
#define rows 64
#define columns 64
#define width 64
#define height 64
#define threads 64
#define blocks 64
#define block 64
#define grid 64
#define count 64
#define rank 64
#define root 64
#define step 64
#define total 64
#define Min(a, b) ((a) < (b) ? (a) : (b))
#define Max(a, b) ((a) < (b) ? (b) : (a))
#define MIN(a, b) Min(a, b)
#define MAX(a, b) Max(a, b)
#define Sum(a, b) ((a) + (b))
#define CHECK(call) (call)

#define NVSHMEMX_ENABLE_TRANSPORT_POLICY
#include <nvshmemx.h>

#include <heddle/device.cuh>
#include <heddle/fabric.cuh>
#include <heddle/host.hpp>

static_assert(Sum(Max(Block, 1), Min(rows, 2)) == 66 && sizeof(Real) == sizeof(T));
#if defined(Op) || defined(Source)
#error "a name that the program did not define has become a macro"
#endif

__global__ void send_with_macros(Real* to, const Real* from) {
  nvshmemx_give_smem(nullptr, 0);
  nvshmem_float_p(to, 1, 0);
  nvshmemx_float_put_block(to, from, count, 0);
}
