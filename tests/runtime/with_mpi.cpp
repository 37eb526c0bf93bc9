// Init on MPI communicators other than the world: the even and the odd ranks each form a job, in reverse
// order.
#include <mpi.h>
#include <nvshmem_host.h>

#include <heddle/host.hpp>

#include "tests/support/buffers.hpp"
#include "tests/support/job.hpp"

namespace {

using namespace heddle::test;

/// Whether the job's PEs are the communicator's ranks, in its order.
bool matches(MPI_Comm communicator, int world_rank) {
  int size = 0;
  MPI_Comm_size(communicator, &size);
  std::vector<int> expected(size);
  MPI_Allgather(&world_rank, 1, MPI_INT, expected.data(), 1, MPI_INT, communicator);
  const Buffer<int> mine(Memory::symmetric, 1);
  const Buffer<int> all(Memory::symmetric, nvshmem_n_pes());
  mine.write({world_rank});
  return nvshmem_int_fcollect(NVSHMEM_TEAM_WORLD, all.data(), mine.data(), 1) == 0 && all.read() == expected;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int gpus = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  check(cudaGetDeviceCount(&gpus), "cudaGetDeviceCount");
  check(cudaSetDevice(rank % gpus), "cudaSetDevice");
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);

  nvshmemx_init_attr_t attr;
  memset(&attr, 0xa5, sizeof attr);
  attr.mpi_comm = &half;
  bool right = nvshmemx_init_attr(NVSHMEMX_INIT_WITH_MPI_COMM, &attr) == 0 && matches(half, rank);
  MPI_Comm world = MPI_COMM_WORLD;
  right &= nvshmemx_init_attr(NVSHMEMX_INIT_WITH_MPI_COMM, &attr) == 0;
  nvshmem_finalize();
  attr.mpi_comm = &world;
  right &= nvshmemx_init_attr(NVSHMEMX_INIT_WITH_MPI_COMM, &attr) == NVSHMEMX_ERROR_INVALID_VALUE;
  nvshmem_finalize();
  {
    const auto session = heddle::host::Session::from_mpi(MPI_COMM_WORLD);
    right &= matches(MPI_COMM_WORLD, rank);
  }
  MPI_Comm_free(&half);
  MPI_Finalize();
  if (!right) fprintf(stderr, "On rank %d the job differs from its communicator.\n", rank);
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
