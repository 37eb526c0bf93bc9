// How data reaches every member of a team that spans the network. Each byte enters a domain once, at a member
// that then copies it to the others there. The members meet after each step.
#pragma once

#include <heddle/algorithms/collective.cuh>

namespace heddle::detail::network {

enum class Step : uint8_t {
  // When every member has a piece:
  send_pieces,     ///< it goes to all in its domain, and to one member of each other
  forward_pieces,  ///< who writes it to all in that domain
  // When one group of members, the *holders*, has the message. It is cut into a strand for each place in the
  // largest domain, so that all adapters work, and each strand into a part for each other domain.
  deal_strands,     ///< the root writes them to the holders
  send_strands,     ///< a holder writes its own to all in its domain, and each part to that part's domain
  exchange_parts,   ///< those domains write their parts to each other
  forward_strands,  ///< and then write the strands to all within
  done,
};

/// Some bytes of the sink, and where this member has them.
struct Delivery {
  Range range;
  const char* from;
};

/// One group's way through the steps. It lives on the stack, and has no type, so a file has the code once.
struct Distribution {
  Step step;
  Team team;
  int rank;
  Lanes<false> lanes;
  char* sink;
  const char* own;  ///< where this member's piece lies, or the root's message
  uint64_t count;   ///< of elements in this block's part, at which the sink starts
  uint64_t stride;  ///< between the members' pieces; 0 if they are slices of the part
  uint32_t element_bytes;
  int root = -1;                           ///< of a broadcast
  const abi::Grouping* holders = nullptr;  ///< with the next, that group
  int holders_group = 0;
  int home = -1;  ///< their domain

  // A step is some *jobs*: strands, or the pieces of the members as they stand in their domains.
  uint32_t next_job = 0;
  uint32_t job = 0;
  Delivery delivery{};
  uint32_t turn = 0;  ///< among the members that get it
  bool in_job = false;

  HEDDLE_DEVICE void set_holders(const abi::Grouping& grouping, int group) {
    holders = &grouping;
    holders_group = group;
    home = tables_of(team).domains.group_of[grouping.ranks[grouping.starts[group]]];
  }
};

/// Whether this member does the present job, and if so with what.
HEDDLE_DEVICE bool find_delivery(Distribution& d) {
  const abi::DomainTables& tables = tables_of(d.team);
  const abi::Grouping& domains = tables.domains;
  const bool of_piece = d.step <= Step::forward_pieces;
  const int owner = domains.ranks[d.job];
  const bool sends_own = d.step == Step::send_pieces || d.step == Step::deal_strands;
  if (sends_own) {
    if (d.root >= 0 && d.rank != d.root) return false;
  } else if (d.step == Step::send_strands) {
    if (worker_of(*d.holders, d.holders_group, d.job) != d.rank) return false;
  } else if (worker_of(domains, domains.own_group, d.job) != d.rank ||
             domains.own_group == (of_piece ? domains.group_of[owner] : d.home)) {
    return false;
  }
  Share share =
      of_piece ? slice_of(owner, size_of_team(tables)) : slice_of(static_cast<int>(d.job), tables.largest);
  if (of_piece && d.stride != 0) share = {};
  const Range range = share.cut({d.stride * owner, d.count}, d.element_bytes);
  d.delivery.range = {range.first * d.element_bytes, range.count * d.element_bytes};
  d.delivery.from = (sends_own ? d.own : d.sink) + (sends_own && of_piece ? 0 : d.delivery.range.first);
  return range.count != 0;
}

/// Those with nothing to do are left out.
HEDDLE_DEVICE Step step_after(Step step, const abi::DomainTables& tables) {
  if (step == Step::deal_strands) return Step::send_strands;
  if (step == Step::send_strands && tables.domains.groups > 2) return Step::exchange_parts;
  if (tables.largest == 1) return Step::done;
  if (step == Step::send_strands || step == Step::exchange_parts) return Step::forward_strands;
  return step == Step::send_pieces ? Step::forward_pieces : Step::done;
}

/// Moves on to this member's next job of the step. False when there is none, and the next step begins.
HEDDLE_LEAN_OUTLINE bool next_delivery(Distribution& d) {
  const abi::DomainTables& tables = tables_of(d.team);
  uint32_t end = d.step == Step::forward_pieces ? size_of_team(tables) : tables.largest;
  if (d.step == Step::send_pieces) {
    end = tables.domains.starts[tables.domains.own_group] + tables.domains.own_place + 1;
    d.next_job = greatest(d.next_job, end - 1);
  }
  d.turn = 0;
  HEDDLE_NO_UNROLL
  while (d.next_job < end) {
    d.job = d.next_job++;
    if (find_delivery(d)) return true;
  }
  d.step = step_after(d.step, tables);
  d.next_job = 0;
  return false;
}

/// Describes the job's next write, to any PE. False when there is none. Other domains come first, since that
/// takes longest. Each member starts at its neighbours, so that no link takes all the traffic at once.
HEDDLE_LEAN_OUTLINE bool next_write(Distribution& d, Transfer& write) {
  const abi::Grouping& domains = tables_of(d.team).domains;
  const bool in_parts = d.step == Step::send_strands || d.step == Step::exchange_parts;
  const uint32_t crossings = in_parts || d.step == Step::send_pieces ? domains.groups - 1 : 0;
  Range range = d.delivery.range;
  int member;
  if (++d.turn <= crossings) {
    const int domain = static_cast<int>((domains.own_group + d.turn) % domains.groups);
    const int part = d.step == Step::send_strands ? domain : domains.own_group;
    if (in_parts) range = slice_of(part - (part > d.home ? 1 : 0), domains.groups - 1).cut(range);
    if (domain == d.home) range.count = 0;
    member = worker_of(domains, domain, d.job);
  } else {
    const bool to_one = d.step == Step::deal_strands;
    const uint32_t size = size_of(domains, domains.own_group);
    const uint32_t turn = d.turn - crossings;
    if (d.step == Step::exchange_parts || turn > (to_one ? 1 : size)) return false;
    const uint32_t place = to_one ? d.job : turn + domains.own_place;
    member = domains.ranks[domains.starts[domains.own_group] + place % size];
  }
  const char* const from = d.delivery.from + (range.first - d.delivery.range.first);
  const bool is_there = member == d.rank && from == d.sink + range.first;
  write = {Crew(d.lanes), pe_of(d.team, member), offset_of(d.sink + range.first), const_cast<char*>(from),
           is_there ? 0 : range.count};
  return true;
}

/// Does a little of the step, and gives false at its end. Inline, and the calls side by side: without -rdc, a
/// kernel pays for the registers of its deepest call. It has no loops, since beside deep ones ptxas takes the
/// rest of a kernel with launch bounds to be cold, and spills there.
HEDDLE_DEVICE bool go_on(Distribution& d) {
  if (!d.in_job && !next_delivery(d)) return false;
  Transfer write{Crew(d.lanes), 0, 0, nullptr, 0};
  d.in_job = next_write(d, write);
  if (d.in_job) write_anywhere(d.lanes, write);
  return true;
}

}  // namespace heddle::detail::network
