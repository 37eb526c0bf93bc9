// Any communicator of the MPI that this plug-in was built with.
#include <dlfcn.h>
#include <mpi.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/error.hpp"
#include "bootstrap/launchers/launcher.hpp"

namespace heddle::bootstrap {
namespace {

void check(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error(Status::internal, std::string(call) + " failed: " + text.data() +
                                    ". Pass the address of a valid communicator in mpi_comm.");
}

std::string file_of(const void* symbol) {
  Dl_info info{};
  return ::dladdr(symbol, &info) != 0 ? info.dli_fname : "an unknown file";
}

/// Our calls bind to the program's MPI, and the handles of one MPI crash another.
void refuse_other_mpi() {
  void* plugin = ::dlopen(file_of(reinterpret_cast<void*>(&file_of)).c_str(), RTLD_NOW | RTLD_NOLOAD);
  const void* ours = plugin != nullptr ? ::dlsym(plugin, "PMPI_Allgather") : nullptr;
  const void* programs = ::dlsym(RTLD_DEFAULT, "PMPI_Allgather");
  if (ours == nullptr || programs == nullptr || ours == programs) return;
  throw Error(Status::not_supported, "this program uses the MPI in " + file_of(programs) +
                                         ", but Heddle's MPI plug-in was built for " + file_of(ours) +
                                         ". Build both with one MPI, or start with plain nvshmem_init() "
                                         "or a unique id, which work with any.");
}

bool has(int (*reached)(int*)) {
  int flag = 0;
  reached(&flag);
  return flag != 0;
}

void start_mpi() {
  check(MPI_Init(nullptr, nullptr), "MPI_Init");
  static const pid_t owner = ::getpid();
  std::atexit([] {
    if (::getpid() == owner && !has(MPI_Finalized)) MPI_Finalize();
  });
}

class Mpi final : public Launcher {
 public:
  explicit Mpi(const void* communicator) {
    refuse_other_mpi();
    if (communicator == nullptr && !has(MPI_Initialized)) start_mpi();
    if (!has(MPI_Initialized) || has(MPI_Finalized)) {
      throw Error(Status::invalid_value, "MPI is not running in " +
                                             file_of(reinterpret_cast<void*>(&MPI_Init)) +
                                             ". Initialise between MPI_Init and MPI_Finalize of that MPI.");
    }
    if (communicator != nullptr) communicator_ = *static_cast<const MPI_Comm*>(communicator);
    int joins_two_groups = 0;
    if (communicator_ != MPI_COMM_NULL) {
      check(MPI_Comm_test_inter(communicator_, &joins_two_groups), "MPI_Comm_test_inter");
    }
    if (communicator_ == MPI_COMM_NULL || joins_two_groups != 0) {
      throw Error(Status::invalid_value,
                  "mpi_comm points to MPI_COMM_NULL or an intercommunicator. Pass an intracommunicator that "
                  "holds this process.");
    }
    name = "MPI";
    check(MPI_Comm_rank(communicator_, &rank), "MPI_Comm_rank");
    check(MPI_Comm_size(communicator_, &size), "MPI_Comm_size");
  }

  std::string allgather(std::string_view block) override {
    std::string all(block.size() * size, '\0');
    const int bytes = static_cast<int>(block.size());
    check(MPI_Allgather(block.data(), bytes, MPI_BYTE, all.data(), bytes, MPI_BYTE, communicator_),
          "MPI_Allgather");
    return all;
  }

  /// Without MPI_Finalize, which would wait for the program, only MPI_Abort can make a launcher report 0.
  void before_exit(int status) override {
    if (status == 0 && !has(MPI_Finalized)) MPI_Abort(MPI_COMM_WORLD, 0);
  }

 private:
  MPI_Comm communicator_ = MPI_COMM_WORLD;
};

}  // namespace
}  // namespace heddle::bootstrap

heddle::bootstrap::Launcher* heddle_open_launcher_v1(const heddle::bootstrap::Options& options) {
  return new heddle::bootstrap::Mpi(options.mpi_comm);
}
