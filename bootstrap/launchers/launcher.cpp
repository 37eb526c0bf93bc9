#include "bootstrap/launchers/launcher.hpp"

#include <cstdlib>

#include "base/error.hpp"
#include "base/plugin.hpp"

namespace heddle::bootstrap {
namespace {

class SingleProcess final : public Launcher {
 public:
  SingleProcess() { name = "single process"; }
  std::string allgather(std::string_view block) override { return std::string(block); }
};

std::unique_ptr<Launcher> open_plugin(std::string_view name, std::string_view package,
                                      const Options& options) {
  void* entry = load_plugin(name, "heddle_open_launcher_v1", package);
  return std::unique_ptr<Launcher>(reinterpret_cast<decltype(&heddle_open_launcher_v1)>(entry)(options));
}

/// SLURM_NTASKS is not among these: a batch script has it too, and may well start one process.
void refuse_unreachable_tasks() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "MV2_COMM_WORLD_SIZE",
                           "MPI_LOCALNRANKS", "PALS_LOCAL_SIZE", "WORLD_SIZE"}) {
    const char* value = std::getenv(name);
    if (value == nullptr || std::strtol(value, nullptr, 10) <= 1) continue;
    throw Error(
        Status::not_supported,
        std::string(name) + "=" + value +
            " shows several tasks, but their launcher offers neither PMIx nor PMI. Use mpirun, "
            "mpiexec or srun --mpi=pmix, or pass a communicator or a unique id to nvshmemx_init_attr. "
            "For separate one-PE jobs, unset " +
            name + ".");
  }
}

}  // namespace

LauncherKind resolve(LauncherKind kind) {
  if (kind != LauncherKind::automatic) return kind;
  // MPICH's mpiexec inside a PMIx allocation shows both, and only PMI describes its tasks.
  if (std::getenv("PMI_FD") != nullptr && std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr)
    return LauncherKind::pmi;
  if (std::getenv("PMIX_NAMESPACE") != nullptr) return LauncherKind::pmix;
  refuse_unreachable_tasks();
  return LauncherKind::single;
}

std::unique_ptr<Launcher> open_launcher(const Options& options) {
  switch (resolve(options.launcher)) {
    case LauncherKind::pmix:
      return open_plugin("pmix", "PMIx", options);
    case LauncherKind::mpi:
      return open_plugin("mpi", "MPI", options);
    case LauncherKind::pmi:
      return open_pmi();
    case LauncherKind::unique_id:
      return open_unique_id(options);
    default:
      return std::make_unique<SingleProcess>();
  }
}

}  // namespace heddle::bootstrap
