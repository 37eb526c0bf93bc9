#include "host/fused/experts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <heddle/abi/helpers.hpp>

#include "host/fused/buffers.hpp"
#include "host/fused/expert_layout.hpp"
#include "host/kernels/check_cuda.hpp"
#include "host/kernels/fused/expert_kernels.hpp"
#include "host/streams/launch.hpp"
#include "host/streams/order.hpp"
#include "host/trace/stream_span.hpp"
#include "runtime/lifecycle.hpp"
#include "runtime/resources.hpp"

namespace heddle::host {
namespace {

/// What each PE tells the others.
struct Wish {
  ExpertShape shape;
  int team;
  int first_member;
  int domain;  ///< the lowest PE that it maps
};

std::string name_shape(const ExpertShape& s) {
  return fmt::format("hidden={}, top_k={}, experts_per_member={}, max_tokens={}, capacity={}, fp8={}",
                     s.hidden, s.top_k, s.experts_per_member, s.max_tokens, s.capacity, s.fp8);
}

Domains domains_of(const std::vector<int>& members, const std::vector<Wish>& wishes, int my_pe) {
  const Wish& mine = wishes[my_pe];
  std::vector<int> labels;
  for (const int pe : members) {
    const Wish& theirs = wishes[pe];
    if (theirs.team != mine.team || theirs.first_member != mine.first_member)
      refuse(fmt::format(
          "PE {} is a member of this PE's team, and passes another. Pass it on all its members.", pe));
    if (name_shape(theirs.shape) != name_shape(mine.shape)) {
      refuse(fmt::format("PE {} has {}, but PE {} has {}. Give all members one shape.", my_pe,
                         name_shape(mine.shape), pe, name_shape(theirs.shape)));
    }
    labels.push_back(theirs.domain);
  }
  return Domains(labels);
}

std::vector<abi::ExpertLink> links_of(const runtime::Session& session, const std::vector<int>& members,
                                      const Domains& domains, const ExpertLayout& layout,
                                      const ExpertView& view) {
  const auto mirror_of = [&](Domains::Gateway gateway) {
    return view.outbox + (1 + gateway.mirror) * layout.outbox_bytes;
  };
  std::vector<abi::ExpertLink> links;
  for (int member = 0; member < view.members; ++member) {
    const int pe = members[member];
    if (domains.together(view.rank, member)) {
      links.push_back({pe, -1, nullptr, static_cast<char*>(session.peer_pointer(view.outbox, pe)),
                       static_cast<__nv_bfloat16*>(session.peer_pointer(view.results, pe))});
      continue;
    }
    const Domains::Gateway out = domains.gateway(view.rank, member);
    const Domains::Gateway in = domains.gateway(member, view.rank);
    links.push_back({pe, members[out.member], mirror_of(out),
                     static_cast<char*>(session.peer_pointer(mirror_of(in), members[in.member])), nullptr});
  }
  return links;
}

void check_step(const runtime::Session& session, const ExpertShape& shape, const calls::ExpertStep& step) {
  constexpr uint32_t kRowAlignment = 16;
  const uint64_t token_bytes = uint64_t{2} * shape.hidden;
  // Only the device knows how many rows a combine has, and so whether it needs its arrays.
  if (step.kind == abi::Kind::combine) {
    check_arrays(session, {{"results", step.results, 1, kRowAlignment, false},
                           {"weights", step.weights, 1, 4, false},
                           {"out", step.out, 1, kRowAlignment, true}});
    return;
  }
  const RoutedTokens& tokens = step.tokens;
  const ExpertInput& input = step.input;
  if (tokens.count < 0 || tokens.count > shape.max_tokens)
    refuse(fmt::format("it has {} tokens. Pass from 0 to max_tokens, which is {}.", tokens.count,
                       shape.max_tokens));
  if ((tokens.count != 0 && (tokens.rows == nullptr || tokens.experts == nullptr)) ||
      (step.receives &&
       (input.rows == nullptr || input.counts == nullptr || (shape.fp8 && input.scales == nullptr))))
    refuse("a buffer is null. Only offsets may be, and scales without fp8.");
  const uint64_t scale_bytes = shape.fp8 ? sizeof(float) * shape.hidden / ExpertShape::kScaledElements : 0;
  check_arrays(session,
               {{"the tokens", tokens.rows, token_bytes * tokens.count, kRowAlignment, false},
                {"the experts", tokens.experts, sizeof(int) * tokens.count * shape.top_k, 4, false},
                {"the rows", input.rows, (shape.fp8 ? shape.hidden : token_bytes) * shape.capacity,
                 kRowAlignment, true},
                {"the scales", input.scales, scale_bytes * shape.capacity, 4, true},
                {"the counts", input.counts, sizeof(int) * shape.experts_per_member, 4, true},
                {"the offsets", input.offsets, sizeof(int) * (shape.experts_per_member + 1), 4, true}});
}

}  // namespace

void load_expert_kernels() {
  for (const abi::Kind kind : {abi::Kind::dispatch, abi::Kind::combine}) {
    for (const bool spans_domains : {false, true}) load_kernel(expert_kernel(kind, spans_domains));
  }
}

ExpertView make_exchange(int team, const ExpertShape& shape) {
  const runtime::Session& session = runtime::ensure_session();
  runtime::Resources& resources = session.resources();
  const HostCollective world = resources.job.world("heddle::host::ExpertExchange");
  const bool is_member = team != runtime::kNoTeam;
  std::vector<int> members;
  const std::vector<Wish> wishes = world.gather<Wish>([&] {
    if (is_member) members = resources.teams.at(team).members;
    if (is_member) check_shape(shape, static_cast<int>(members.size()));
    return Wish{shape, team, is_member ? members[0] : -1, session.pe_of(runtime::kSharedTeam, 0)};
  });
  std::optional<Domains> domains;
  std::optional<ExpertLayout> layout;
  const uint64_t bytes = std::ranges::max(world.gather<uint64_t>([&] {
    if (!is_member) return uint64_t{1};
    domains = domains_of(members, wishes, session.state().my_pe);
    if (domains->mirrors() != 0 && session.state().network == nullptr)
      throw Error(Status::not_supported,
                  "the members neither map each other nor are on the network. Check HEDDLE_MAP_PEERS.");
    return layout.emplace(shape, *domains).bytes;
  }));

  auto* const block = static_cast<char*>(
      resources.heap.allocate(fmt::format("heddle::host::ExpertExchange({} bytes)", bytes), bytes,
                              runtime::Heap::kDefaultAlignment, runtime::Heap::Contents::zeroes));
  ExpertView view{};
  view.team = team;
  view.state = reinterpret_cast<abi::ExpertState*>(block);
  if (!is_member) return view;
  const auto place = [&]<class T>(T*& array, uint64_t offset) {
    array = reinterpret_cast<T*>(block + offset);
  };
  view.shape = shape;
  view.members = static_cast<int>(members.size());
  view.rank = session.team(team).rank;
  view.spans_domains = domains->mirrors() != 0;
  view.row_bytes = layout->row_bytes;
  place(view.results, layout->results);
  place(view.links, layout->links);
  place(view.signals, layout->signals);
  place(view.outbox, layout->outbox);
  place(view.lists, layout->lists);
  place(view.chosen, layout->chosen);
  place(view.places, layout->places);
  place(view.origins, layout->origins);
  place(view.returned, layout->returned);
  const std::vector<abi::ExpertLink> links = links_of(session, members, *domains, *layout, view);
  resources.gpu.copy(block + layout->links, links.data(), std::span(links).size_bytes());
  return view;
}

void enqueue_experts(const ExpertView& view, const calls::ExpertStep& step, cudaStream_t stream) {
  const runtime::Session& session = runtime::ensure_session();
  if (view.members == 0)
    refuse("this PE is no member of the exchange's team, or the exchange was moved from. Skip the call.");
  const runtime::StreamShare& share = session.stream_share(view.team);
  check_step(session, view.shape, step);

  // Only the device knows how much arrives, so the grid is always the PE's whole share.
  const uint32_t threads = std::min(kStreamThreads, share.threads);
  const uint32_t blocks = std::min(share.threads / threads, most_blocks_within(share, view.team == 0));
  const Plan plan{abi::Algorithm::pull, blocks, threads, 0, 0};
  const auto place_in_heap =
      static_cast<int>((detail::number_of(view.state) - detail::number_of(session.state().heap)) /
                       runtime::Heap::kDefaultAlignment);
  const Claim claim{Claim::experts, place_in_heap, 0, 1, footprint_of(plan, share, view.team == 0).room};
  Turn turn({&claim, 1}, stream);
  StreamSpan span(session, {}, stream);
  const auto launch_halves = [&](bool sends, bool receives) {
    ExpertCall call{view, step, session.state()};
    call.step.sends = sends;
    call.step.receives = receives;
    launch(session, expert_kernel(step.kind, view.spans_domains), call, {blocks, threads, 0}, stream);
  };
  // Blocks that receive wait for all that send. MPS may hold some of those back until the former have ended.
  const bool only_signals =
      step.kind == abi::Kind::combine && step.results == view.results && !view.spans_domains;
  const bool apart = step.sends && step.receives && !only_signals && share.places != UINT32_MAX;
  if (apart) launch_halves(true, false);
  launch_halves(step.sends && !apart, step.receives);
  span.end();
  turn.end();
}

}  // namespace heddle::host
