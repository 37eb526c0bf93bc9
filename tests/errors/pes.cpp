#include "tests/errors/pes.hpp"

#include <heddle/nvshmem.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace heddle::test {
namespace {

constexpr int kBroken = 99;

void choose_gpu(int pe) {
  int gpus = 0;
  if (cudaGetDeviceCount(&gpus) == cudaSuccess) cudaSetDevice(pe % gpus);
}

int run_forked_pe(int pe, int pes, const std::array<int, 2>& id_pipe, const std::string& argument,
                  int (*body)(const Start&)) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setenv("RANK", std::to_string(pe).c_str(), 1);
  nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
  if (pe == 0) {
    if (nvshmemx_get_uniqueid(&id) != 0) return kBroken;
    for (int other = 1; other < pes; ++other) {
      if (write(id_pipe[1], &id, sizeof id) != sizeof id) return kBroken;
    }
  } else if (read(id_pipe[0], &id, sizeof id) != sizeof id) {
    return kBroken;
  }
  choose_gpu(pe);
  return body({pe, argument, [&] {
                 nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
                 nvshmemx_set_attr_uniqueid_args(pe, pes, &id, &attributes);
                 return nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
               }});
}

int join_under_launcher() {
  nvshmem_init();
  choose_gpu(nvshmem_my_pe());
  return 0;
}

}  // namespace

int run_pes(int argc, char** argv, int (*body)(const Start&)) {
  if (argc < 2) return kBroken;
  const auto pes = static_cast<int>(std::strtol(argv[1], nullptr, 10));
  const std::string argument = argc > 2 ? argv[2] : "";
  (void)std::setvbuf(stdout, nullptr, _IOLBF, 0);
  setenv("NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME", "=lo", 1);
  if (pes == 0) return body({-1, argument, join_under_launcher});

  std::array<int, 2> id_pipe{};
  if (pipe(id_pipe.data()) != 0) return kBroken;
  std::vector<pid_t> children;
  for (int pe = 0; pe < pes; ++pe) {
    children.push_back(fork());
    if (children.back() == 0) return run_forked_pe(pe, pes, id_pipe, argument, body);
  }
  std::string statuses = "statuses:";
  for (const pid_t child : children) {
    int status = 0;
    waitpid(child, &status, 0);
    statuses += " " + std::to_string(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
  }
  std::printf("%s.\n", statuses.c_str());
  return 0;
}

}  // namespace heddle::test
