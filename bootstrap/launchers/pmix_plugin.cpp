// PMIx 4 and 5, as Open MPI's mpirun and srun --mpi=pmix speak it.
#include <pmix.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "bootstrap/error.hpp"
#include "bootstrap/launchers/launcher.hpp"

namespace heddle::bootstrap {
namespace {

using namespace std::chrono_literals;

void check(pmix_status_t status, const char* call) {
  if (status == PMIX_SUCCESS) return;
  throw Error(Status::internal, std::string(call) + " failed: " + PMIx_Error_string(status) +
                                    ". Start the job with mpirun or srun --mpi=pmix, and check that no "
                                    "PE exits before nvshmem_init.");
}

std::atomic<bool> connection_lost{false};

void on_lost_connection(size_t /*handler*/, pmix_status_t /*status*/, const pmix_proc_t* /*source*/,
                        pmix_info_t* /*info*/, size_t /*infos*/, pmix_info_t* /*results*/,
                        size_t /*result_count*/, pmix_event_notification_cbfunc_fn_t next, void* chain) {
  connection_lost = true;
  if (next != nullptr) next(PMIX_EVENT_NO_ACTION_TAKEN, nullptr, 0, nullptr, nullptr, chain);
}

/// Connects once and stays connected until exit. PMIx counts its users, so MPI can come and go meanwhile.
const pmix_proc_t& connection() {
  static const pmix_proc_t self = [] {
    // Without a server, PMIx_Init would make this process a job of its own.
    if (std::getenv("PMIX_NAMESPACE") == nullptr) check(PMIX_ERR_UNREACH, "PMIx_Init");
    pmix_proc_t proc{};
    check(PMIx_Init(&proc, nullptr, 0), "PMIx_Init");
    pmix_status_t event = PMIX_ERR_LOST_CONNECTION;
    PMIx_Register_event_handler(&event, 1, nullptr, 0, on_lost_connection, nullptr, nullptr);
    static const pid_t owner = ::getpid();
    std::atexit([] {
      if (::getpid() == owner) PMIx_Finalize(nullptr, 0);
    });
    return proc;
  }();
  return self;
}

pmix_proc_t peer(pmix_rank_t rank) {
  pmix_proc_t proc = connection();
  proc.rank = rank;
  return proc;
}

/// Only numbers and byte objects. PMIX_VALUE_RELEASE expands to calls that differ between versions.
struct ReleaseValue {
  void operator()(pmix_value_t* value) const {
    if (value->type == PMIX_BYTE_OBJECT) std::free(value->data.bo.bytes);
    std::free(value);
  }
};

std::unique_ptr<pmix_value_t, ReleaseValue> get(pmix_rank_t rank, const char* key, pmix_data_type_t type) {
  const pmix_proc_t proc = peer(rank);
  pmix_value_t* found = nullptr;
  check(PMIx_Get(&proc, key, nullptr, 0, &found), "PMIx_Get");
  std::unique_ptr<pmix_value_t, ReleaseValue> value(found);
  if (value->type != type) check(PMIX_ERR_TYPE_MISMATCH, "PMIx_Get");
  return value;
}

pmix_info_t flag(std::string_view key) {
  pmix_info_t info{};
  key.copy(info.key, PMIX_MAX_KEYLEN);
  info.value.type = PMIX_BOOL;
  info.value.data.flag = true;
  return info;
}

/// The launcher's processes on this host. Empty if it does not tell.
class LocalProcesses {
 public:
  LocalProcesses() {
    pmix_proc_t self = connection();
    std::string table = PMIX_QUERY_LOCAL_PROC_TABLE;
    char* keys[] = {table.data(), nullptr};
    pmix_info_t qualifiers[] = {flag(PMIX_NSPACE), flag(PMIX_QUERY_REFRESH_CACHE)};
    qualifiers[0].value.type = PMIX_STRING;
    qualifiers[0].value.data.string = self.nspace;
    pmix_query_t query{keys, qualifiers, std::size(qualifiers)};
    pmix_info_t* results = nullptr;
    size_t count = 0;
    if (PMIx_Query_info(&query, 1, &results, &count) != PMIX_SUCCESS) return;
    for (const pmix_info_t& result : std::span(results, count)) take(result.value);
    std::free(results);
  }

  /// Open MPI 4 gives no state to a process that has exited, so the kernel has the last word.
  [[nodiscard]] std::optional<pmix_proc_info_t> first_exited() const {
    bool same_numbering = false;  // not so in a container with process ids of its own
    for (const pmix_proc_info_t& process : all_) {
      same_numbering |= process.proc.rank == connection().rank && process.pid > 0 &&
                        (process.pid == ::getpid() || process.pid == ::getpgrp());
    }
    for (const pmix_proc_info_t& process : all_) {
      const bool runs =
          process.state != PMIX_PROC_STATE_UNDEF && process.state < PMIX_PROC_STATE_UNTERMINATED;
      // The group, since a wrapper may have exited and left the PE running.
      const auto gone = [](pid_t target) { return ::kill(target, 0) != 0 && errno == ESRCH; };
      if (same_numbering && !runs && process.pid > 1 && gone(process.pid) && gone(-process.pid))
        return process;
    }
    return std::nullopt;
  }

 private:
  // These two free what they read. Launchers nest the table differently.
  void take(const pmix_proc_info_t& process) {
    all_.push_back(process);
    std::free(std::exchange(all_.back().hostname, nullptr));
    std::free(std::exchange(all_.back().executable_name, nullptr));
  }
  void take(const pmix_value_t& value) {  // NOLINT(misc-no-recursion)
    if (value.type == PMIX_STRING) std::free(value.data.string);
    if (value.type == PMIX_PROC_INFO && value.data.pinfo != nullptr) {
      take(*value.data.pinfo);
      std::free(value.data.pinfo);
    }
    if (value.type != PMIX_DATA_ARRAY || value.data.darray == nullptr) return;
    const pmix_data_array_t& list = *value.data.darray;
    for (size_t i = 0; i < list.size; ++i) {
      if (list.type == PMIX_INFO) take(static_cast<const pmix_info_t*>(list.array)[i].value);
      if (list.type == PMIX_PROC_INFO) take(static_cast<const pmix_proc_info_t*>(list.array)[i]);
    }
    std::free(list.array);
    std::free(value.data.darray);
  }

  std::vector<pmix_proc_info_t> all_;
};

/// Outlives any fence, since one that was given up may still call back.
struct {
  std::mutex mutex;
  std::condition_variable changed;
  std::optional<pmix_status_t> status;
} fence_result;

/// mpirun ends the job when a task fails, but overlooks one that exits with 0 before any has connected.
void fence() {
  static const pmix_proc_t everyone = peer(PMIX_RANK_WILDCARD);
  static const pmix_info_t collect = flag(PMIX_COLLECT_DATA);
  const auto on_done = [](pmix_status_t status, void* /*unused*/) {
    const std::lock_guard lock(fence_result.mutex);
    fence_result.status = status;
    fence_result.changed.notify_one();
  };
  const auto await = [] {
    std::unique_lock lock(fence_result.mutex);
    fence_result.changed.wait_for(lock, 1s, [] { return fence_result.status.has_value(); });
    return std::exchange(fence_result.status, std::nullopt);
  };
  const pmix_status_t started = PMIx_Fence_nb(&everyone, 1, &collect, 1, on_done, nullptr);
  if (started == PMIX_OPERATION_SUCCEEDED) return;
  check(started, "PMIx_Fence");
  while (true) {
    if (const std::optional<pmix_status_t> status = await()) return check(*status, "PMIx_Fence");
    if (connection_lost) check(PMIX_ERR_LOST_CONNECTION, "PMIx_Fence");
    if (const auto process = LocalProcesses().first_exited()) {
      throw Error(Status::internal,
                  "PE " + std::to_string(process->proc.rank) + " (process " + std::to_string(process->pid) +
                      ") has exited before it joined the job. Call nvshmem_init on every PE.");
    }
  }
}

class Pmix final : public Launcher {
 public:
  Pmix() {
    name = "PMIx";
    rank = static_cast<int>(connection().rank);
    size = static_cast<int>(get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32)->data.uint32);
  }

  std::string allgather(std::string_view block) override {
    static int exchanges = 0;
    const std::string key = "heddle." + std::to_string(exchanges++);
    pmix_value_t mine{};
    mine.type = PMIX_BYTE_OBJECT;
    mine.data.bo = {const_cast<char*>(block.data()), block.size()};
    check(PMIx_Put(PMIX_GLOBAL, key.c_str(), &mine), "PMIx_Put");
    check(PMIx_Commit(), "PMIx_Commit");
    fence();

    std::string all;
    for (int pe = 0; pe < size; ++pe) {
      const auto value = get(pe, key.c_str(), PMIX_BYTE_OBJECT);
      all.append(value->data.bo.bytes, value->data.bo.size);
    }
    return all;
  }

  /// A lone process may have a server only for as long as its MPI runs.
  [[nodiscard]] bool gone() const override { return size > 1 && connection_lost; }

  /// mpirun fails a job whose tasks exit while connected, whatever their status. MPI may be a user too.
  void before_exit(int status) override {
    for (int users = 0; status == 0 && users < 8 && PMIx_Initialized() != 0; ++users)
      PMIx_Finalize(nullptr, 0);
  }
};

}  // namespace
}  // namespace heddle::bootstrap

heddle::bootstrap::Launcher* heddle_open_launcher_v1(const heddle::bootstrap::Options& /*options*/) {
  return new heddle::bootstrap::Pmix;
}
