#include "runtime/resources.hpp"

#include <unistd.h>

#include <algorithm>
#include <heddle/abi/trace.hpp>

#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/topology.hpp"

namespace heddle::runtime {
namespace {

Gpu open_gpu(const HostCollective& world) {
  std::optional<Gpu> gpu;
  world.together([&] { gpu.emplace(); });
  return std::move(*gpu);
}

/// Reading the topology takes longer than the rest of init, so it is done aside, and only with NUMA.
std::future<void> check_placement(const std::string& bus_id) {
  if (access("/sys/devices/system/node/node1", F_OK) != 0) return {};
  return std::async(std::launch::async, [bus_id] {
    const auto warning = Topology::of_this_machine().far_gpu_warning(bus_id, cpus_of_this_thread());
    if (warning) log::warning(*warning);
  });
}

}  // namespace

Resources::Resources(Job& job, const HostCollective& world)
    : job(job),
      gpu(open_gpu(world)),
      layout(job, world, gpu.capabilities()),
      address_space(job, world, gpu, layout),
      heap_memory(gpu, layout),
      heap(job, gpu, layout, address_space, heap_memory, [this] { quiet(); }),
      routes(job, world, gpu, layout, address_space, heap_memory),
      teams(job, world, gpu, layout, address_space, routes, meetings, [this] { quiet(); }) {
  heap_memory.on_change = [this] {
    teams.publish_ends();
    if (network && network_mirror_) network->publish_direct_end(network_mirror_->heap_end());
  };
  if (routes.need_network()) start_network(world);
  world.together([&] { describe_to_device(); });
  job.watcher().attach(state, gpu.reports(), gpu.context());
  placement_check_ = check_placement(gpu.capabilities().bus_id);
}

Resources::~Resources() {
  job.watcher().detach();
  network.reset();  // its proxy stops before the heap's registrations go
}

void Resources::start_network(const HostCollective& world) {
  world.together([&] {
    network.emplace(network::NetworkSetup{job.control(), meetings, address_space.local(), layout.span_bytes,
                                          gpu.capabilities().bus_id,
                                          job.settings().gpudirect && gpu.capabilities().gpudirect});
  });
  if (!network->has_rma()) return;
  const auto bind = [this](uint64_t offset, const Handle& /*memory*/, uint64_t /*within*/, uint64_t bytes) {
    network->register_chunk(offset, bytes);
  };
  const auto unbind = [this](uint64_t offset, uint64_t /*bytes*/) {
    if (network) network->unregister_chunk(offset);
  };
  network_mirror_.emplace(heap_memory, world.members(),
                          Mirror::Target{.kind = "network registration",
                                         .bind = bind,
                                         .unbind = unbind,
                                         .bytes = layout.span_bytes,
                                         .otherwise = "is copied through host memory"});
}

void Resources::stop() {
  job.watcher().detach();
  placement_check_ = {};
  publication_.reset();
  network.reset();
}

void Resources::quiet() {
  if (network) network->quiet();
}

void Resources::describe_to_device() {
  const Settings& settings = job.settings();
  std::vector<uint8_t> reach(job.n_pes());
  for (int pe = 0; pe < job.n_pes(); ++pe) reach[pe] = routes.reach(pe);
  Gpu::Tables* tables = gpu.tables();
  gpu.copy(tables->reach, reach.data(), reach.size());

  state.local = address_space.local();
  state.heap = address_space.local() + layout.heap_offset;
  state.span = layout.span_bytes;
  state.teams = tables->teams;
  state.live = &tables->live;
  state.reports = &gpu.reports();
  state.reach = tables->reach;
  state.network = network ? network->device_state() : nullptr;
  state.ring = network ? network->ring() : nullptr;
  state.my_pe = job.my_pe();
  state.n_pes = job.n_pes();
  state.first_mapped_pe = job.my_pe();
  while (state.first_mapped_pe > 0 && address_space.maps(state.first_mapped_pe - 1)) --state.first_mapped_pe;
  for (int pe = state.first_mapped_pe; pe < job.n_pes() && address_space.maps(pe); ++pe) ++state.mapped_pes;
  const auto is_mapped = [](uint8_t bits) { return (bits & abi::kReachMapped) != 0; };
  state.maps_others = std::ranges::count_if(reach, is_mapped) > state.mapped_pes;
  state.team_handles = abi::kMaxTeams;
  state.world = static_cast<const abi::TeamShape&>(teams.at(kWorldTeam).state);
  state.pe_distance = static_cast<uint32_t>(address_space.pe_distance() >> 32);
  state.world_area_cells = layout.world_area_bytes / abi::kCellBytes;
  state.area_cells = layout.area_bytes / abi::kCellBytes;
  state.epoch_mask = (1U << settings.flag_bits) - 1;
  state.deterministic = settings.deterministic;
  state.takes_loans = settings.lent_memory && settings.route != RouteChoice::peer;
  state.tuning = settings.tuning();
  if (const UnicastEndpoints* endpoints = routes.endpoints()) {
    state.first_endpoint = endpoints->first_id();
    state.counted_endpoints = layout.counted_endpoints;
  }
  if (job.trace() != nullptr) {
    const size_t bytes = offsetof(abi::TraceLog, events) + settings.trace_events * sizeof(abi::TraceEvent);
    CUdeviceptr log = 0;
    HEDDLE_CU(MemAlloc, &log, bytes);
    trace_log_ = decltype(trace_log_)(log);
    gpu.zero(as_pointer(log), bytes);
    state.trace = reinterpret_cast<abi::TraceLog*>(as_pointer(log));
    state.trace_events = settings.trace_events;
  }
  publication_.emplace(state, gpu.context(), gpu.stream());
}

}  // namespace heddle::runtime
