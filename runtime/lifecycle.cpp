#include "runtime/lifecycle.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>

#include "bootstrap/launchers/launcher.hpp"
#include "runtime/cuda/context_scope.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/resources.hpp"
#include "runtime/trace/trace.hpp"
#include "runtime/unwinding.hpp"

namespace heddle::runtime {
namespace {

struct Process {
  diagnosis::HostActivity host_activity;
  SessionHooks hooks{};
  std::unique_ptr<Job> job;
  std::unique_ptr<Session> session;
  int references = 0;
  bool was_finalized = false;
  bool is_forked_child = false;
};

/// Never destroyed: at exit, CUDA may be gone and kernels may still be running.
Process& process() {
  static Process& instance = *new Process;
  return instance;
}

void finish_trace_at_exit() {
  if (trace::Trace* trace = current_trace(); trace != nullptr && !is_forked_child()) trace->finish_alone();
}

void leave_job(std::string_view call) {
  if (trace::Trace* trace = current_trace()) trace->finish();
  process().job->control().close(call);
  process().job.reset();
}

/// The rank and size that `options` name, if they name any. Programs leave a repeated init's arguments unset.
std::optional<std::pair<int, int>> place_named_by(const bootstrap::Options& options) {
  using bootstrap::LauncherKind;
  if (options.launcher == LauncherKind::unique_id && options.rank >= 0 && options.rank < options.size)
    return {{options.rank, options.size}};
  if (options.launcher != LauncherKind::mpi || options.mpi_comm == nullptr) return {};
  try {
    const auto mpi = bootstrap::open_launcher(options);
    return {{mpi->rank, mpi->size}};
  } catch (const Error&) {
    return {};  // this job has no need of that MPI
  }
}

void check_nested_init(const Job& job, const bootstrap::Options& options) {
  const auto place = place_named_by(options);
  if (!place || *place == std::pair(job.my_pe(), job.n_pes())) return;
  throw Error(
      Status::invalid_value,
      fmt::format("this process is PE {} of {} already, and cannot be PE {} of {} too. Finalize first, or "
                  "make a team for the other group.",
                  job.my_pe(), job.n_pes(), place->first, place->second));
}

}  // namespace

bootstrap::UniqueId make_unique_id() {
  return bootstrap::make_unique_id(socket_options(read_settings(process_configuration())));
}

void initialize(const bootstrap::Options& options, const SessionHooks& hooks,
                const std::function<void()>& choose_gpu) {
  Process& self = process();
  unwinding::catch_up();
  if (self.references > 0) {
    check_nested_init(*self.job, options);
    ++self.references;
    return;
  }

  [[maybe_unused]] static const int registered =
      ::pthread_atfork(nullptr, nullptr, [] { process().is_forked_child = process().job != nullptr; });
  self.hooks = hooks;
  // A PE with a bad setting joins all the same, in the way that its good ones say, so that none waits for it.
  const Configuration configuration = process_configuration();
  const ParsedSettings parsed = parse_settings(configuration);
  log::set_level(parsed.settings.log_level);
  log::set_file(parsed.settings.log_file);
  self.job = std::make_unique<Job>(parsed.settings, options, self.host_activity);

  try {
    const auto chosen = self.job->world("nvshmem_init()").gather<char>([&] {
      parsed.check();
      choose_gpu();
      return has_current_context();
    });
    self.job->check_settings(configuration);
    self.job->start_trace(self.host_activity.last_call);
    if (self.job->trace() != nullptr) [[maybe_unused]]
      static const int at_exit = std::atexit(finish_trace_at_exit);
    if (std::ranges::count(chosen, 0) == 0) ensure_session();
  } catch (const SharedError& error) {
    // Printed before the PEs part, since the first to exit may make the launcher kill the rest.
    if (error.speaks()) log::error(fmt::format("nvshmem_init: {}", error.what()));
    leave_job("a failed nvshmem_init()");
    throw SharedError(error.status(), error.what(), error.origin(), false);
  }
  self.references = 1;
}

void finalize() {
  Process& self = process();
  const diagnosis::AwaitingTeam awaiting(self.host_activity, is_last_reference()
                                                                 ? diagnosis::HostActivity::kEveryTeam
                                                                 : diagnosis::HostActivity::kNoTeam);
  unwinding::catch_up();
  if (self.references == 0) {
    log::warning("nvshmem_finalize: there is no init left to match, so this call does nothing.");
    return;
  }
  if (--self.references > 0) return;

  // No PE may unmap or unbind what a peer's kernel is still using.
  if (self.session && !driver_has_shut_down()) HEDDLE_CU(CtxSynchronize);
  self.job->world("nvshmem_finalize()").barrier();
  if (self.session && self.session->resources().network) self.session->resources().network->close();
  self.session.reset();
  leave_job("nvshmem_finalize()");
  self.was_finalized = true;
}

bool is_last_reference() { return process().references == 1; }
bool is_forked_child() { return process().is_forked_child; }

diagnosis::HostActivity& host_activity() { return process().host_activity; }

Job* job_if_joined() { return process().job.get(); }

trace::Trace* current_trace() { return process().job ? process().job->trace() : nullptr; }

Job& job() {
  if (Job* joined = job_if_joined()) return *joined;
  throw Error(Status::invalid_value,
              process().was_finalized
                  ? "called after nvshmem_finalize. Call it earlier, or call nvshmem_init again."
                  : "called before nvshmem_init. Call that first.");
}

Session* session_if_ready() { return process().session.get(); }

Session& ensure_session() {
  Process& self = process();
  unwinding::catch_up();
  if (self.session) return *self.session;
  const HostCollective world = job().world("the end of nvshmem_init(), on the chosen GPU");
  std::optional<ContextScope> scope;
  world.together([&] { scope.emplace(nullptr); });
  self.session = std::make_unique<Session>(job(), world, self.hooks);
  return *self.session;
}

void end_job(int status, std::string_view message) {
  host_activity().program_stopped = true;
  if (Job* joined = job_if_joined(); joined && !is_forked_child()) joined->control().end_job(status, message);
  if (!message.empty()) log::error(message);
  if (is_forked_child()) ::_exit(status);  // it may be in a handler of exit already
  std::exit(status);
}

}  // namespace heddle::runtime
