#include "base/process.hpp"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>

namespace heddle {

std::thread start_service_thread(const char* name, std::function<void()> body) {
  struct SignalsBlocked {
    SignalsBlocked() {
      sigset_t all;
      ::sigfillset(&all);
      ::pthread_sigmask(SIG_SETMASK, &all, &previous);
    }
    ~SignalsBlocked() { ::pthread_sigmask(SIG_SETMASK, &previous, nullptr); }
    sigset_t previous{};
  } const blocked;
  std::thread thread(std::move(body));
  ::pthread_setname_np(thread.native_handle(), name);
  return thread;
}

void reserve_descriptors(int count) {
  constexpr rlim_t kForTheProgram = 768;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= kForTheProgram + count) return;
  limit.rlim_cur = std::min(limit.rlim_max, kForTheProgram + count);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace heddle
