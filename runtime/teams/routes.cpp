#include "runtime/teams/routes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/network/load_engine.hpp"

namespace heddle::runtime {
namespace {

SharedError cannot_force(const char* route, const SharedError& cause) {
  return {Status::not_supported,
          fmt::format("HEDDLE_ROUTE={} cannot be had: {} Unset HEDDLE_ROUTE to use another route.", route,
                      cause.what()),
          cause.origin(), cause.speaks()};
}

}  // namespace

void unbind_area(const AreaBinding& binding) { binding.mirror->unbind(binding.offset); }

/// The area of a team that is being made, which each of its routes must bind.
struct Routes::NewArea {
  HostCollective collective;  ///< in PE order
  const Chunk& chunk;
  uint64_t offset;
  uint64_t bytes;
  bool first_of_its_group;
  std::string name;

  [[nodiscard]] Owned<AreaBinding, unbind_area> bind_area(Mirror& mirror) const {
    Owned<AreaBinding, unbind_area> binding;
    collective.together([&] {
      mirror.bind(chunk, offset, bytes);
      binding = decltype(binding)({&mirror, offset});
    });
    return binding;
  }
};

Routes::Routes(Job& job, const HostCollective& world, const Gpu& gpu, const JobLayout& layout,
               const AddressSpace& address_space, HeapMemory& heap_memory)
    : job_(job), gpu_(gpu), layout_(layout), address_space_(address_space), heap_memory_(heap_memory) {
  const Settings& settings = job.settings();
  check_forced_route(world);
  if (forced(RouteChoice::automatic) || forced(RouteChoice::fabric)) {
    try {
      endpoints_ = std::make_unique<UnicastEndpoints>(world, gpu, layout, address_space, heap_memory);
    } catch (const SharedError& error) {
      if (forced(RouteChoice::fabric)) throw cannot_force("fabric", error);
      job.note_fallback("the job has no endpoints", error,
                        layout.any_endpoints && address_space.handle_type() == CU_MEM_HANDLE_TYPE_FABRIC);
    }
  }
  need_network_ = !address_space.in_one_domain(world.members()) ||
                  (!settings.map_peers && !endpoints_ && world.size() > 1);
  if (need_network_ && !settings.network) {
    world.fail(Status::not_supported,
               "some PEs have only the network between them, and HEDDLE_NETWORK or NVSHMEM_REMOTE_TRANSPORT "
               "turns it off. Turn it on, or keep the job within one NVLink domain.");
  }
  need_network_ = need_network_ || proxies_serve_atomics(world);
}

/// In a job with a network, the target's proxy carries out every atomic.
bool Routes::proxies_serve_atomics(const HostCollective& world) const {
  const auto lacking = world.gather<int>([&] {
    const std::vector<int>& domain = address_space_.domain();
    const auto is_apart = [&](int pe) { return !layout_.is_on_gpu(pe, gpu_.capabilities().uuid); };
    if (!job_.settings().map_peers || std::ranges::none_of(domain, is_apart)) return -1;
    for (int ordinal = 0; ordinal < visible_gpus(); ++ordinal) {
      const std::string uuid = uuid_of(ordinal);
      const auto peer = std::ranges::find_if(domain, [&](int pe) { return layout_.is_on_gpu(pe, uuid); });
      if (peer != domain.end() && is_apart(*peer) && !has_native_atomics(gpu_.device(), ordinal))
        return *peer;
    }
    return -1;
  });
  const auto first = std::ranges::find_if(lacking, [](int peer) { return peer >= 0; });
  if (first == lacking.end()) return false;
  try {
    world.together([&] {
      const std::string why_not =
          job_.settings().network ? network::why_unavailable() : "HEDDLE_NETWORK is off.";
      if (!why_not.empty()) throw Error(Status::not_supported, why_not);
    });
    return true;
  } catch (const SharedError& error) {
    job_.note_fallback(
        fmt::format("atomics and signal adds can lose updates, since the GPUs of PEs {} and {} have no "
                    "native atomics between them and the network route cannot serve",
                    first - lacking.begin(), *first),
        error, true);
    return false;
  }
}

void Routes::check_forced_route(const HostCollective& world) const {
  const bool multimem = forced(RouteChoice::multimem);
  const bool bulk = forced(RouteChoice::bulk);
  if (!multimem && !bulk && !forced(RouteChoice::peer)) return;
  try {
    world.together([&] {
      const auto refuse_if = [](bool refused, const std::string& why) {
        if (refused) throw Error(Status::not_supported, why);
      };
      const Capabilities& gpu = gpu_.capabilities();
      const Settings& settings = job_.settings();
      refuse_if(!settings.map_peers, "it needs mapped peers, and HEDDLE_MAP_PEERS is off.");
      refuse_if(world.size() > 1 && settings.domains.empty() && address_space_.domain().size() == 1,
                "this PE can map no peer.");
      refuse_if(multimem && !gpu.no_multicast.empty(), gpu.no_multicast);
      refuse_if(bulk && !gpu.no_bulk.empty(), gpu.no_bulk);
    });
  } catch (const SharedError& error) {
    throw cannot_force(multimem ? "multimem" : bulk ? "bulk" : "peer", error);
  }
}

uint8_t Routes::reach(int pe) const {
  const int pair[] = {job_.my_pe(), pe};
  uint8_t bits = 0;
  if (address_space_.maps(pe)) bits |= abi::kReachMapped;
  if (endpoints_ && address_space_.in_one_domain(pair)) bits |= abi::kReachEndpoint;
  return bits;
}

TeamLinks Routes::link(const HostCollective& team, const Chunk& chunk, uint64_t offset, uint64_t bytes) {
  std::vector<int> members(team.members().begin(), team.members().end());
  std::ranges::sort(members);
  std::erase_if(groups_, [](const auto& entry) { return entry.second.expired(); });
  TeamLinks links;
  links.group = groups_[members].lock();
  const NewArea area{
      team.among(members), chunk, offset, bytes, !links.group, "the team of " + log::name_pes(members)};
  if (!links.group) groups_[members] = links.group = std::make_shared<SwitchGroup>();

  if (address_space_.in_one_domain(members)) {
    if (job_.settings().map_peers || members.size() == 1) links.routes |= abi::kMapped;
    if ((links.routes & abi::kMapped) != 0 && members.size() > 1) link_multicast(area, links);
    if (endpoints_) link_endpoints(area, links);
  }
  if ((links.routes & (abi::kMapped | abi::kEndpoints)) == 0) links.routes |= abi::kNetwork;

  const bool has_switch = (links.routes & abi::kMulticast) != 0;
  if (has_switch && (members.size() > 2 || forced(RouteChoice::multimem)))
    links.routes |= abi::kMulticastData;
  // Only multimem sums narrow floats on the way, so endpoints replace it on request alone.
  if ((links.routes & abi::kEndpoints) != 0 && (!has_switch || job_.settings().fabric_threshold_is_set))
    links.routes |= abi::kLargeByFabric;

  // The world's entry also tells the fabric API what is forced, even if the world spans domains.
  const bool applies = offset == 0 || (links.routes & abi::kNetwork) == 0;
  if (applies && forced(RouteChoice::fabric)) links.routes |= abi::kForceFabric;
  if (applies && forced(RouteChoice::bulk)) links.routes |= abi::kForceBulk;
  return links;
}

void Routes::check_switch_is_usable(const HostCollective& collective) const {
  if (!job_.settings().multicast) collective.fail(Status::not_supported, "HEDDLE_MULTICAST is off.");
  if (layout_.share_a_gpu(collective.members()))
    collective.fail(Status::not_supported, "some members share a GPU.");
}

void Routes::link_multicast(const NewArea& area, TeamLinks& links) {
  std::unique_ptr<MulticastObject>& object = links.group->object;
  bool expected_to_work = false;
  try {
    if (area.first_of_its_group) {
      check_switch_is_usable(area.collective);
      expected_to_work = layout_.any_multicast;
      object =
          std::make_unique<MulticastObject>(area.collective, gpu_, layout_, address_space_, heap_memory_);
    }
    if (!object) return;  // for the reason given when the group's first team was made
    expected_to_work = true;
    links.in_object = area.bind_area(object->mirror());
    if (!forced(RouteChoice::peer)) links.routes |= abi::kMulticast;
  } catch (const SharedError& error) {
    if (area.first_of_its_group) object.reset();
    if (forced(RouteChoice::multimem)) throw cannot_force("multimem", error);
    job_.note_fallback(area.name + " uses peers in place of multicast", error, expected_to_work);
  }
}

void Routes::link_endpoints(const NewArea& area, TeamLinks& links) {
  try {
    links.in_own_endpoint = area.bind_area(endpoints_->mirror());
    links.routes |= abi::kEndpoints;
  } catch (const SharedError& error) {
    if (forced(RouteChoice::fabric)) throw cannot_force("fabric", error);
    if ((links.routes & abi::kMapped) == 0 && !need_network_) throw;
    job_.note_fallback(area.name + " does without endpoints", error, true);
    return;
  }

  std::unique_ptr<MulticastEndpoint>& endpoint = links.group->endpoint;
  bool expected_to_work = false;
  try {
    if (area.first_of_its_group && area.collective.size() > 1) {
      check_switch_is_usable(area.collective);
      expected_to_work = layout_.any_multicast_endpoints;
      endpoint = std::make_unique<MulticastEndpoint>(area.collective, gpu_, layout_, heap_memory_);
    }
    if (!endpoint) return;
    expected_to_work = true;
    links.in_multicast_endpoint = area.bind_area(endpoint->mirror());
    links.routes |= abi::kMulticastEndpoint;
  } catch (const SharedError& error) {
    if (area.first_of_its_group) endpoint.reset();
    job_.note_fallback(area.name + " uses unicast endpoints in place of a multicast one", error,
                       expected_to_work);
  }
}

void Routes::describe(const TeamLinks& links, abi::TeamState& state) const {
  const bool small =
      (links.routes & abi::kMapped) != 0 && state.pe_stride != 0 && state.size <= abi::kSmallTeam;
  state.routes = links.routes | (small ? abi::kSmall : 0);
  if (links.in_object) {
    state.multicast = links.group->object->address();
    state.multicast_end = links.in_object->mirror->heap_end();
  }
  if (endpoints_) state.endpoint_end = endpoints_->mirror().heap_end();
  if (links.in_multicast_endpoint) {
    state.multicast_endpoint = links.group->endpoint->id();
    state.endpoint_end = std::min(state.endpoint_end, links.in_multicast_endpoint->mirror->heap_end());
  }
}

}  // namespace heddle::runtime
