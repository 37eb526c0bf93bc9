#include "runtime/teams/routes.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace heddle::runtime {
namespace {

SharedError cannot_force(const char* route, const SharedError& cause) {
  return {Status::not_supported,
          fmt::format("HEDDLE_ROUTE={} cannot be had: {} Unset HEDDLE_ROUTE to use another route.", route,
                      cause.what()),
          cause.origin(), cause.speaks()};
}

}  // namespace

void unbind_area(const AreaBinding& binding) { binding.binder->unbind(binding.offset); }

struct Routes::Request {
  Party party;  ///< in PE order
  const Chunk& chunk;
  uint64_t offset;
  uint64_t bytes;
  bool first_of_its_group;
  std::string name;

  [[nodiscard]] Owned<AreaBinding, unbind_area> bind_area(Binder& binder) const {
    Owned<AreaBinding, unbind_area> binding;
    party.together([&] {
      binder.bind(chunk, offset, bytes);
      binding = decltype(binding)({&binder, offset});
    });
    return binding;
  }
};

Routes::Routes(Job& job, const Party& world, const Gpu& gpu, const Survey& survey, const Span& span,
               Backing& backing)
    : job_(job), gpu_(gpu), survey_(survey), span_(span), backing_(backing) {
  const Settings& settings = job.settings();
  check_forced_route(world);
  if (forced(RouteChoice::automatic) || forced(RouteChoice::fabric)) {
    try {
      endpoints_ = std::make_unique<UnicastEndpoints>(world, gpu, survey, span, backing);
    } catch (const SharedError& error) {
      if (forced(RouteChoice::fabric)) throw cannot_force("fabric", error);
      job.note_fallback("the job has no endpoints", error,
                        survey.any_endpoints && span.handle_type() == CU_MEM_HANDLE_TYPE_FABRIC);
    }
  }
  need_network_ =
      !span.in_one_domain(world.members()) || (!settings.map_peers && !endpoints_ && world.size() > 1);
  if (need_network_ && !settings.network) {
    world.fail(Status::not_supported,
               "some PEs have only the network between them, and HEDDLE_NETWORK or NVSHMEM_REMOTE_TRANSPORT "
               "turns it off. Turn it on, or keep the job within one NVLink domain.");
  }
}

void Routes::check_forced_route(const Party& world) const {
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
      refuse_if(world.size() > 1 && settings.domains.empty() && span_.domain().size() == 1,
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
  if (span_.maps(pe)) bits |= abi::kReachMapped;
  if (endpoints_ && span_.in_one_domain(pair)) bits |= abi::kReachEndpoint;
  if (need_network_ && !span_.maps(pe)) bits |= abi::kReachNetwork;
  return bits;
}

TeamLinks Routes::link(const Party& team, const Chunk& chunk, uint64_t offset) {
  std::vector<int> members(team.members().begin(), team.members().end());
  std::ranges::sort(members);
  std::erase_if(groups_, [](const auto& entry) { return entry.second.expired(); });
  TeamLinks links;
  links.group = groups_[members].lock();
  const Request request{team.among(members), chunk,        offset,
                        survey_.area_bytes,  !links.group, "the team of " + log::name_pes(members)};
  if (!links.group) groups_[members] = links.group = std::make_shared<SwitchGroup>();

  if (span_.in_one_domain(members)) {
    if (job_.settings().map_peers || members.size() == 1) links.routes |= abi::kMapped;
    if ((links.routes & abi::kMapped) != 0 && members.size() > 1) link_multicast(request, links);
    if (endpoints_) link_endpoints(request, links);
  }
  if ((links.routes & (abi::kMapped | abi::kEndpoints)) == 0) links.routes |= abi::kNetwork;

  // The world's entry also tells the fabric API what is forced, even if the world spans domains.
  const bool applies = offset == 0 || (links.routes & abi::kNetwork) == 0;
  if (applies && forced(RouteChoice::fabric)) links.routes |= abi::kForceFabric;
  if (applies && forced(RouteChoice::bulk)) links.routes |= abi::kForceBulk;
  return links;
}

void Routes::check_switch_is_usable(const Party& party) const {
  if (!job_.settings().multicast) party.fail(Status::not_supported, "HEDDLE_MULTICAST is off.");
  if (survey_.share_a_gpu(party.members())) party.fail(Status::not_supported, "some members share a GPU.");
}

void Routes::link_multicast(const Request& request, TeamLinks& links) {
  std::unique_ptr<MulticastObject>& object = links.group->object;
  bool expected_to_work = false;
  try {
    if (request.first_of_its_group) {
      check_switch_is_usable(request.party);
      expected_to_work = survey_.any_multicast;
      object = std::make_unique<MulticastObject>(request.party, gpu_, survey_, span_, backing_);
    }
    if (!object) return;  // for the reason given when the group's first team was made
    expected_to_work = true;
    links.in_object = request.bind_area(object->binder());
    if (!forced(RouteChoice::peer)) links.routes |= abi::kMulticast;
  } catch (const SharedError& error) {
    if (request.first_of_its_group) object.reset();
    if (forced(RouteChoice::multimem)) throw cannot_force("multimem", error);
    job_.note_fallback(request.name + " uses peers in place of multicast", error, expected_to_work);
  }
}

void Routes::link_endpoints(const Request& request, TeamLinks& links) {
  try {
    links.in_own_endpoint = request.bind_area(endpoints_->binder());
    links.routes |= abi::kEndpoints;
  } catch (const SharedError& error) {
    if (forced(RouteChoice::fabric)) throw cannot_force("fabric", error);
    if ((links.routes & abi::kMapped) == 0 && !need_network_) throw;
    job_.note_fallback(request.name + " does without endpoints", error, true);
    return;
  }

  std::unique_ptr<MulticastEndpoint>& endpoint = links.group->endpoint;
  bool expected_to_work = false;
  try {
    if (request.first_of_its_group && request.party.size() > 1) {
      check_switch_is_usable(request.party);
      expected_to_work = survey_.any_multicast_endpoints;
      endpoint = std::make_unique<MulticastEndpoint>(request.party, gpu_, survey_, backing_);
    }
    if (!endpoint) return;
    expected_to_work = true;
    links.in_multicast_endpoint = request.bind_area(endpoint->binder());
    links.routes |= abi::kMulticastEndpoint;
  } catch (const SharedError& error) {
    if (request.first_of_its_group) endpoint.reset();
    job_.note_fallback(request.name + " uses unicast endpoints in place of a multicast one", error,
                       expected_to_work);
  }
}

void Routes::describe(const TeamLinks& links, abi::TeamState& state) const {
  state.routes = links.routes;
  if (links.in_object) {
    state.multicast = links.group->object->address();
    state.multicast_end = links.in_object->binder->heap_end();
  }
  if (endpoints_) state.endpoint_end = endpoints_->binder().heap_end();
  if (links.in_multicast_endpoint) {
    state.multicast_endpoint = links.group->endpoint->id();
    state.endpoint_end = std::min(state.endpoint_end, links.in_multicast_endpoint->binder->heap_end());
  }
}

}  // namespace heddle::runtime
