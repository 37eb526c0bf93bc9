// bootstrap_mpi_peer MODE SCENARIO: one PE of a program that uses MPI itself.
#include <mpi.h>

#include <string_view>

#include "bootstrap/control/control_plane.hpp"
#include "tests/bootstrap/scenarios.hpp"

namespace {

using namespace heddle::bootstrap;
using heddle::test::run_scenario;

/// Two jobs side by side: the even and the odd ranks, each in reverse order.
int on_halves(const char* scenario) {
  int rank = 0;
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
  Options options;
  options.launcher = LauncherKind::mpi;
  options.mpi_comm = &half;
  if (const int status = run_scenario(scenario, options)) return status;
  ControlPlane control(options);
  control.close();
  MPI_Comm_rank(half, &rank);
  return control.rank() == rank ? 0 : 3;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string_view mode = argv[1];
  const char* scenario = argv[2];
  MPI_Comm communicator = mode == "null" ? MPI_COMM_NULL : MPI_COMM_WORLD;
  Options with_mpi;
  with_mpi.launcher = LauncherKind::mpi;
  if (mode == "never started") return run_scenario(scenario, {});
  if (mode == "started for it") return run_scenario(scenario, with_mpi);
  with_mpi.mpi_comm = &communicator;
  if (mode == "not started") return run_scenario(scenario, with_mpi);

  int status = mode == "plain first" ? run_scenario(scenario, {}) : 0;
  MPI_Init(nullptr, nullptr);
  if (mode == "halves") status |= on_halves(scenario);
  if (mode == "world" || mode == "null") status |= run_scenario(scenario, with_mpi);
  if (mode.starts_with("plain")) status |= run_scenario(scenario, {});
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  if (mode.starts_with("plain")) status |= run_scenario(scenario, {});
  return status;
}
