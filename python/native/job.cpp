// The job, its teams and its heap. Nothing here is given back by a destructor, since that would be
// collective.
#include <fmt/core.h>
#include <heddle/nvshmem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <cstdlib>
#include <heddle/host.hpp>
#include <heddle/host/bindings.hpp>

#include "python/native/bind.hpp"
#include "python/native/gate.hpp"

namespace heddle::python {
namespace {

namespace library = detail::bindings;

/// Changed only by the thread that has the library.
host::Session* session = nullptr;
pid_t session_process = 0;

void leave_job() {
  delete std::exchange(session, nullptr);
  set_gpu(-1);
}

/// A process that fails must not wait for the others. They end by name once it has gone.
void leave_job_at_exit(int status, void* /*unused*/) {
  if (status != 0 || session_process != getpid()) return;
  if (const auto library = enter_if_idle()) leave_job();
}

void* pointer_to(uintptr_t address) { return reinterpret_cast<void*>(address); }
uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

int count_gpus() {
  int gpus = 0;
  check(cudaGetDeviceCount(&gpus), "heddle.init: cudaGetDeviceCount");
  return gpus;
}

void check_gpu(int device) {
  const int gpus = count_gpus();
  if (device < 0 || device >= gpus)
    refuse(fmt::format("heddle.init: device is {}. Pass one of this process's GPUs, from 0 to {}.", device,
                       gpus - 1));
}

void init(const std::optional<nb::bytes>& id_bytes, int rank, int size, std::optional<int> device) {
  std::optional<host::UniqueId> id;
  if (id_bytes) {
    if (id_bytes->size() != sizeof(host::UniqueId::bytes))
      refuse(fmt::format("heddle.init: unique_id has {} bytes. Pass what heddle.unique_id() gave.",
                         id_bytes->size()));
    std::copy_n(id_bytes->c_str(), id_bytes->size(), id.emplace().bytes.begin());
  }
  if (device) check_gpu(*device);
  if (!device && library::has_chosen_gpu()) check(cudaGetDevice(&device.emplace()), "cudaGetDevice");

  interruptibly([=] {
    if (device) check(cudaSetDevice(*device), "heddle.init: cudaSetDevice");
    session = id ? new host::Session(*id, rank, size) : new host::Session();
    session_process = getpid();
    try {
      const int chosen = device ? *device : session->local_rank() % count_gpus();
      check(cudaSetDevice(chosen), "heddle.init: cudaSetDevice");
      library::finish_init("heddle.init");
      set_gpu(chosen);
    } catch (const host::Exception&) {
      leave_job();
      throw;
    }
  });
  check(cudaSetDevice(gpu()), "heddle.init: cudaSetDevice");
  // After CUDA's own handlers, so that it runs before them. Unlike Python's, it learns the exit status.
  [[maybe_unused]] static const int registered = on_exit(leave_job_at_exit, nullptr);
}

void finalize(bool keeps_memory) {
  interruptibly([=] {
    if (keeps_memory) library::keep_memory("heddle.finalize");
    leave_job();
  });
}

std::vector<nb::bytes> gather(const char* call, const nb::bytes& mine) {
  const auto all = interruptibly([call = keep_name(call), mine = std::string(mine.c_str(), mine.size())] {
    return library::gather(call, mine);
  });
  std::vector<nb::bytes> gathered;
  gathered.reserve(all.size());
  for (const std::string& one : all) gathered.emplace_back(one.data(), one.size());
  return gathered;
}

std::vector<int> members_of(int handle) {
  const Entry entry;
  const host::Team team = host::Team::borrow(handle);
  std::vector<int> pes(team.size());
  for (size_t rank = 0; rank < pes.size(); ++rank) pes[rank] = team.pe(static_cast<int>(rank));
  return pes;
}

void bind_teams(nb::module_& module) {
  module.attr("WORLD") = host::Team::world().handle();
  module.attr("SHARED") = host::Team::shared().handle();
  module.attr("NODE") = host::Team::node().handle();
  module.def("members_of", members_of);
  module.def("split_team", [](int parent, int start, int stride, int size, size_t mailbox_bytes) {
    return interruptibly(
        [=] { return library::split_team("heddle.Team.split", parent, start, stride, size, mailbox_bytes); });
  });
  module.def("team_id", [] {
    const Entry entry;
    return library::make_team_id("heddle.team_id");
  });
  module.def("join_team", [](uint64_t id, int size, int rank, size_t mailbox_bytes) {
    return interruptibly(
        [=] { return library::join_team("heddle.join_team", id, size, rank, mailbox_bytes); });
  });
  module.def("destroy_team",
             [](int team) { interruptibly([=] { library::destroy_team("heddle.Team.destroy", team); }); });
}

void bind_heap(nb::module_& module) {
  module.def("allocate", [](size_t bytes) {
    return interruptibly([=] { return address_of(host::buffers::allocate(bytes, 1, 1)); });
  });
  module.def("release",
             [](uintptr_t block) { interruptibly([=] { host::buffers::release(pointer_to(block)); }); });
  module.def("on_peer", [](uintptr_t address, int pe) {
    const Entry entry;
    return address_of(host::buffers::on_peer(pointer_to(address), pe));
  });
  module.def("multicast", [](uintptr_t address, size_t bytes, int team) {
    const Entry entry;
    return address_of(host::buffers::multicast(pointer_to(address), bytes, team));
  });
}

}  // namespace

void bind_job(nb::module_& module) {
  using namespace nb::literals;
  module.def("unique_id", [] {
    const host::UniqueId id = interruptibly(host::UniqueId::make);
    return nb::bytes(id.bytes.data(), id.bytes.size());
  });
  module.def("init", init, "unique_id"_a.none(), "rank"_a, "size"_a, "device"_a.none());
  module.def("finalize", finalize);
  module.def("my_pe", [] {
    const Entry entry;
    return host::Team::world().rank();
  });
  module.def("gpu", gpu);
  module.def("gather", gather);
  module.def("synchronize", [] {
    interruptibly([] { check(cudaDeviceSynchronize(), "waiting for the GPU"); }, Needs::cuda_alone);
  });
  module.def("init_module", [](uintptr_t code) {
    const Entry entry;
    library::initialize_module("heddle.init_module", static_cast<CUmod_st*>(pointer_to(code)));
  });
  module.def("clear_module", [](uintptr_t code) {
    const Entry entry;
    nvshmemx_cumodule_finalize(static_cast<CUmodule>(pointer_to(code)));
  });
  bind_teams(module);
  bind_heap(module);
}

}  // namespace heddle::python
