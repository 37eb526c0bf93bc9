// A user's program. With an argument it needs no GPU, and only says which library it has loaded.
#include <nvshmem.h>
#include <nvshmemx.h>

__global__ void sum(int* values) {
  values[0] = nvshmem_my_pe() + 1;
  nvshmem_int_sum_reduce(NVSHMEM_TEAM_WORLD, values + 1, values, 1);
}

int main(int argc, char** /*argv*/) {
  if (argc > 1) {
    char name[NVSHMEM_MAX_NAME_LEN];
    nvshmem_info_get_name(name);
    return puts(name) < 0;
  }
  nvshmem_init();
  int gpus = 0;
  cudaGetDeviceCount(&gpus);
  cudaSetDevice(nvshmem_team_my_pe(NVSHMEMX_TEAM_NODE) % gpus);
  int* values = static_cast<int*>(nvshmem_calloc(2, sizeof(int)));
  sum<<<1, 1>>>(values);
  int total = 0;
  cudaMemcpy(&total, values + 1, sizeof total, cudaMemcpyDeviceToHost);
  printf("total %d\n", total);
  nvshmem_free(values);
  nvshmem_finalize();
}
