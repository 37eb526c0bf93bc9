// The PMI wire protocol, over the socket that MPICH's mpiexec or srun --mpi=pmi2 leaves in PMI_FD.
// The program's MPI may use that socket before and after us, and closes it in MPI_Finalize.
#include <dlfcn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstdlib>

#include "base/error.hpp"
#include "base/log.hpp"
#include "bootstrap/launchers/launcher.hpp"
#include "bootstrap/launchers/pmi_wire.hpp"

namespace heddle::bootstrap {
namespace {

[[noreturn]] void fail(const std::string& cause) {
  throw Error(Status::internal, "PMI: " + cause +
                                    ". Start the job with mpiexec or srun --mpi=pmi2, and call nvshmem_init "
                                    "before MPI_Finalize.");
}

int number(std::string_view text, const char* name) {
  int value = -1;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), value);
  if (problem != std::errc() || end != text.end() || value < 0) fail(std::string(name) + " is not a number");
  return value;
}

int number_in_environment(const char* name) {
  const char* text = std::getenv(name);
  if (text == nullptr) fail(std::string(name) + " is not set");
  return number(text, name);
}

/// Zero for anything but a socket.
ino_t socket_inode(int fd) {
  struct stat status{};
  return ::fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

/// Slurm, unlike MPICH's launcher, leaves a task's second init unanswered: ours, or that of the program's
/// MPI.
void check_slurm_has_no_other_client() {
  const bool is_slurms = std::getenv("SLURM_STEP_ID") != nullptr && std::getenv("MPI_LOCALRANKID") == nullptr;
  const auto initialized = reinterpret_cast<int (*)(int*)>(::dlsym(RTLD_DEFAULT, "MPI_Initialized"));
  if (!is_slurms || initialized == nullptr) return;
  int has_started = 0;
  initialized(&has_started);
  const std::string remedy =
      " Pass a communicator or a unique id to nvshmemx_init_attr, or start the job with mpiexec.";
  if (has_started != 0)
    throw Error(Status::not_supported,
                "Slurm takes one PMI client a task, and the program's MPI is that." + remedy);
  if (number_in_environment("PMI_RANK") == 0)
    log::warning("Slurm takes one PMI client a task, so a later MPI_Init will hang." + remedy);
}

class Connection {
 public:
  /// Opens once and stays open until exit.
  static Connection& get() {
    static Connection connection;
    return connection;
  }
  ~Connection() { finish(); }

  /// Sends one line and returns the answer, which must be `expected` and report success.
  [[nodiscard]] std::string ask(const std::string& request, std::string_view expected) const {
    if (!alive()) fail("PMI_FD is not an open socket");
    const std::string line = request + "\n";
    if (::send(fd_, line.data(), line.size(), MSG_NOSIGNAL) != static_cast<ssize_t>(line.size())) {
      fail("the launcher has gone");
    }
    std::string answer;
    while (!answer.ends_with('\n')) {
      std::array<char, 1024> buffer{};
      const ssize_t received = ::recv(fd_, buffer.data(), buffer.size(), 0);
      if (received < 0 && errno == EINTR) continue;
      if (received <= 0) fail("the launcher has gone");
      answer.append(buffer.data(), static_cast<size_t>(received));
      if (answer.size() > kLongestAnswer) fail("the launcher's answer does not end");
    }
    answer.pop_back();
    const std::string_view code = pmi::field(answer, "rc");
    if (pmi::field(answer, "cmd") != expected || (!code.empty() && code != "0")) {
      fail("the launcher answered '" + answer.substr(0, 200) + "' to " +
           std::string(pmi::field(request, "cmd")));
    }
    return answer;
  }

  /// A launcher takes an exit without this for a crash.
  void finish() noexcept try {
    if (::getpid() == owner_ && alive()) (void)ask("cmd=finalize", "finalize_ack");
    inode_ = 0;
  } catch (const Error&) {
    inode_ = 0;
  }

  std::string store;
  size_t longest_value = 0;
  int exchanges = 0;

 private:
  static constexpr size_t kLongestAnswer = 1 << 16;

  Connection() {
    check_slurm_has_no_other_client();
    (void)ask("cmd=init pmi_version=1 pmi_subversion=1", "response_to_init");
    longest_value = number(pmi::field(ask("cmd=get_maxes", "maxes"), "vallen_max"), "vallen_max");
    store = pmi::field(ask("cmd=get_my_kvsname", "my_kvsname"), "kvsname");
  }
  [[nodiscard]] bool alive() const { return inode_ != 0 && socket_inode(fd_) == inode_; }

  int fd_ = number_in_environment("PMI_FD");
  ino_t inode_ = socket_inode(fd_);
  pid_t owner_ = ::getpid();
};

class Pmi final : public Launcher {
 public:
  Pmi() {
    name = "PMI";
    rank = number_in_environment("PMI_RANK");
    size = number_in_environment("PMI_SIZE");
  }

  std::string allgather(std::string_view block) override {
    Connection& launcher = Connection::get();
    const std::string key =
        " kvsname=" + launcher.store + " key=heddle-" + std::to_string(launcher.exchanges++) + "-";
    const std::string value = pmi::encode(block);
    if (value.size() >= launcher.longest_value) fail("the launcher's values are too short for an address");
    (void)launcher.ask("cmd=put" + key + std::to_string(rank) + " value=" + value, "put_result");
    (void)launcher.ask("cmd=barrier_in", "barrier_out");
    std::string all;
    for (int pe = 0; pe < size; ++pe) {
      all +=
          pmi::decode(pmi::field(launcher.ask("cmd=get" + key + std::to_string(pe), "get_result"), "value"));
    }
    return all;
  }

  void before_exit(int /*status*/) override { Connection::get().finish(); }
};

}  // namespace

std::unique_ptr<Launcher> open_pmi() { return std::make_unique<Pmi>(); }

}  // namespace heddle::bootstrap
