// The host C++ API of <heddle/host.hpp>.
#include <fmt/core.h>

#include <algorithm>
#include <heddle/host.hpp>

#include "host/api/boundary.hpp"
#include "host/api/initialize.hpp"
#include "host/fused/experts.hpp"
#include "runtime/diagnosis/device_probe.hpp"
#include "runtime/lifecycle.hpp"
#include "runtime/resources.hpp"
#include "runtime/unwinding.hpp"

namespace heddle::host {
namespace {

runtime::Resources& ensure_resources() { return runtime::ensure_session().resources(); }

void join(const bootstrap::Options& options) {
  or_throw("heddle::host::Session", [&] { initialize(options); });
}

bool is_put_off() { return std::uncaught_exceptions() > 0 && !runtime::is_forked_child(); }

/// A team that is destroyed late must not wait for later kernels, since those may wait for PEs in its
/// destructor.
bool kernels_end_soon() {
  namespace diagnosis = runtime::diagnosis;
  const runtime::Session* session = runtime::session_if_ready();
  return session != nullptr && diagnosis::await_kernels(session->resources().gpu.context(),
                                                        std::chrono::seconds(1)) == diagnosis::GpuState::idle;
}

void destruct(const char* call, std::function<void()> body, bool of_last_session = false) noexcept {
  if (!is_put_off()) return release(call, body);
  runtime::unwinding::put_off([call, body = std::move(body)] { release(call, body); }, of_last_session);
}

const std::vector<int>& members_of(int team) {
  const std::vector<int>* members = runtime::job().launch_team(team);
  return members != nullptr ? *members : ensure_resources().teams.at(team).members;
}

}  // namespace

UniqueId UniqueId::make() {
  return or_throw("heddle::host::UniqueId::make", [] { return UniqueId{runtime::make_unique_id()}; });
}

Session::Session() { join({}); }

Session::Session(const UniqueId& id, int rank, int size) {
  bootstrap::Options options;
  options.launcher = bootstrap::LauncherKind::unique_id;
  options.id = id.bytes;
  options.rank = rank;
  options.size = size;
  join(options);
}

Session::Session(const void* mpi_communicator) {
  bootstrap::Options options;
  options.launcher = bootstrap::LauncherKind::mpi;
  options.mpi_comm = mpi_communicator;
  join(options);
}

Session::~Session() { destruct("heddle::host::~Session", runtime::finalize, runtime::is_last_reference()); }

int Session::my_pe() const { return Team::world().rank(); }
int Session::n_pes() const { return Team::world().size(); }
int Session::local_rank() const { return Team::node().rank(); }

Team::~Team() {
  if (!owns_ || handle_ < abi::kFirstUserTeam) return;
  destruct("heddle::host::~Team", [handle = handle_, ended = is_put_off() && kernels_end_soon()] {
    ensure_resources().teams.destroy(handle, ended);
  });
}

Team Team::world() { return Team(runtime::kWorldTeam); }
Team Team::shared() { return Team(runtime::kSharedTeam); }
Team Team::node() { return Team(runtime::kNodeTeam); }

Team Team::split(int start, int stride, int size, size_t mailbox_bytes) const {
  return or_throw("heddle::host::Team::split", [&] {
    return Team(ensure_resources().teams.split_strided(handle_, {start, stride, size}, mailbox_bytes));
  });
}

std::pair<Team, Team> Team::split_2d(int row_length, size_t mailbox_bytes) const {
  return or_throw("heddle::host::Team::split_2d", [&] {
    const auto [row, column] =
        ensure_resources().teams.split_2d(handle_, row_length, mailbox_bytes, mailbox_bytes);
    return std::pair(Team(row), Team(column));
  });
}

int Team::rank() const {
  return or_throw("heddle::host::Team::rank", [&] {
    const std::vector<int>& members = members_of(handle_);
    return static_cast<int>(std::ranges::find(members, runtime::job().my_pe()) - members.begin());
  });
}

int Team::size() const {
  return or_throw("heddle::host::Team::size", [&] { return static_cast<int>(members_of(handle_).size()); });
}

int Team::pe(int rank) const {
  return or_throw("heddle::host::Team::pe", [&] { return runtime::ensure_session().pe_of(handle_, rank); });
}

ExpertExchange::ExpertExchange(const Team& team, const ExpertShape& shape)
    : view_(or_throw("heddle::host::ExpertExchange", [&] { return make_exchange(team.handle(), shape); })) {}

ExpertExchange::~ExpertExchange() {
  if (view_.state == nullptr) return;
  destruct("heddle::host::~ExpertExchange", [block = view_.state] { ensure_resources().heap.free(block); });
}

abi::Call last_call(int team) {
  return or_throw("heddle::host::last_call", [&] {
    const runtime::Gpu& gpu = ensure_resources().gpu;
    abi::Call call{};
    gpu.copy(&call, &gpu.tables()->teams[ensure_resources().teams.at(team).handle].last_call, sizeof call);
    return call;
  });
}

void* buffers::allocate(size_t count, size_t element_bytes, size_t alignment) {
  return or_throw("heddle::host::Buffer", [&]() -> void* {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, element_bytes, &bytes)) bytes = SIZE_MAX;
    if (bytes == 0) return nullptr;
    return ensure_resources().heap.allocate(
        fmt::format("heddle::host::Buffer({} bytes, aligned to {})", bytes, alignment), bytes, alignment,
        runtime::Heap::Contents::zeroes);
  });
}

void buffers::release(void* block) noexcept {
  if (block != nullptr) destruct("heddle::host::~Buffer", [block] { ensure_resources().heap.free(block); });
}

void* buffers::on_peer(const void* block, int pe) {
  return or_throw("heddle::host::Buffer::on", [&] {
    runtime::ensure_session().check_pe(pe);
    return runtime::ensure_session().peer_pointer(block, pe);
  });
}

void* buffers::multicast(const void* block, size_t bytes, int team) {
  return or_throw("heddle::host::Buffer::multicast",
                  [&] { return runtime::ensure_session().multicast_pointer(team, block, bytes); });
}

}  // namespace heddle::host
