// PMIx 4 and 5, as Open MPI's mpirun and srun --mpi=pmix speak it.
#include <pmix.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "base/error.hpp"
#include "bootstrap/launchers/launcher.hpp"

namespace heddle::bootstrap {
namespace {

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

    const pmix_proc_t everyone = peer(PMIX_RANK_WILDCARD);
    pmix_info_t collect{};
    std::string_view(PMIX_COLLECT_DATA).copy(collect.key, PMIX_MAX_KEYLEN);
    collect.value.type = PMIX_BOOL;
    collect.value.data.flag = true;
    check(PMIx_Fence(&everyone, 1, &collect, 1), "PMIx_Fence");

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
