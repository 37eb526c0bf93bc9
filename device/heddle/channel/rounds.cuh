// The rounds of an open channel, and the flags with which its members meet.
//
// In every round each member hears from every other. So one that enters round e + 2 has heard from all in
// round e + 1, which each entered only after it had read all of round e: two buffers, taken in turn, need no
// further flow control.
#pragma once

#include <heddle/abi/flags.hpp>
#include <heddle/channel/short_mailbox.cuh>
#include <heddle/instructions/shuffle.cuh>
#include <heddle/routes/mover.cuh>
#include <heddle/routes/network_domains.cuh>

namespace heddle::detail {

/// The last thread, since the first ones have the most to do.
template <class Group>
HEDDLE_DEVICE bool keeps_records(Group group) {
  return group.rank() == group.size() - 1;
}

/// Leaves the channel to the next group. This one has synced since it loaded the progress.
template <class Group>
HEDDLE_DEVICE void close_channel(Group group, Team team, abi::Progress progress) {
  if (keeps_records(group)) instr::store(&team.progress(), progress);
  group.sync();  // any thread may open the channel next
}

/// A wait without a time limit.
struct Patient {
  HEDDLE_DEVICE static bool is_over() { return false; }
};

/// What an algorithm runs on. Every thread of the group holds a copy and makes every call.
/// Unless `kBuild` is inline, its parts are called, it lives on the stack, and its team's data goes by the
/// network or the fabric.
template <class Group, class RouteSet, Build kBuild = Build::in_line>
class Rounds {
  static constexpr bool kOnStream = Group::scope == abi::Scope::stream;

 public:
  static constexpr bool kHasNetwork = RouteSet::kNetwork;

  HEDDLE_DEVICE Rounds(Group group, const Members& members, RouteSet routes, abi::Progress progress)
      : group_(group),
        members_(members),
        routes_(routes),
        progress_(progress),
        found_(progress.opens - abi::kOneOpen) {}

  HEDDLE_DEVICE Group group() const { return group_; }
  HEDDLE_DEVICE Team team() const { return members_.team(); }
  HEDDLE_DEVICE int size() const { return members_.size(); }
  HEDDLE_DEVICE int rank() const { return members_.rank(); }
  HEDDLE_DEVICE const Members& members() const { return members_; }
  HEDDLE_DEVICE void assume_regular() { members_.assume_regular(); }
  HEDDLE_DEVICE const RouteSet& routes() const { return routes_; }
  HEDDLE_DEVICE abi::Progress& progress() { return progress_; }
  /// What the channel's count reads while the group has it to itself.
  HEDDLE_DEVICE uint32_t opens() const {
    return progress_.opens + (kChecks && claimed_at_once_ ? abi::kOneOpen : 0);
  }
  HEDDLE_DEVICE const abi::Call& call() const { return call_; }
  HEDDLE_DEVICE Mover<Group, RouteSet, kBuild> mover() const {
    return {group_, members_, routes_, call_.route};
  }
  /// Whether the proxies carry the flags; see network_domains.cuh.
  HEDDLE_DEVICE bool by_network() const {
    return RouteSet::kNetwork && HEDDLE_UNLIKELY(call_.route == abi::Route::network);
  }

  /// Makes the next rounds those of `call`: they take its route, and pair only with the same call.
  HEDDLE_DEVICE void begin_call(abi::Call call, uint32_t element_bytes = 0) {
    trace_.note(element_bytes);
    call.staged = routes_.has_staging();
    call.epoch = progress_.epoch;
    call_ = call;
    recorded_ = false;
    hash_ = inline_late<hash_of>(call, element_bytes, state().local);
  }

  HEDDLE_DEVICE void end_call() const { trace_.end(group_.rank(), call_, members_); }

  /// Takes the channel ahead of `record_call`, which gives the answer more time to come.
  HEDDLE_DEVICE void claim_early() {
    if (claim_ != Claim::due) return;
    found_ =
        instr::add_on_device_if(keeps_records(group_), &team().channel_state().opens, abi::kOneOpen, found_);
    claim_ = Claim::made;
  }

  /// Takes the channel if that is still to do, and tells the host of the call. An algorithm does so before it
  /// first waits, but after it has sent: until then every instruction adds to the latency.
  HEDDLE_DEVICE void record_call() {
    if (kChecks && !recorded_ && keeps_records(group_)) {
      if (claim_ == Claim::due) found_ = add_own_open();
      team().last_call() = call_;
      if (claim_ == Claim::none) confirm_claim();  // an open channel's, whose answer has had time to come
    }
    if (!recorded_) trace_.begin(group_.rank());
    recorded_ = true;
    claim_ = Claim::none;
  }

  HEDDLE_DEVICE bool scrub_is_due() const { return scrubs_after(progress_.epoch, state().epoch_mask); }

  /// The group has synced since the last round.
  template <bool kMayScrub = true>
  HEDDLE_DEVICE Mailbox next_round() {
    // Teams that are not mapped poll only flags, and rewrite those in each use.
    const bool mapped = !(RouteSet::kNetwork || RouteSet::kFabric) || members_.has(abi::kMapped);
    if (kMayScrub && HEDDLE_UNLIKELY(scrub_is_due()) && mapped) {
      if constexpr (kOnStream) scrub(group_, members_, progress_.epoch + 1);
      if constexpr (!kOnStream) detail::call<kBuild, scrub_anew<Group>>(group_, team(), progress_.epoch + 1);
    }
    if constexpr (kMayScrub) members_.begin_step();
    ++progress_.epoch;
    return mailbox();
  }
  HEDDLE_DEVICE Mailbox mailbox() const {
    return {members_, progress_.epoch, hash_, opens(), mover().is_multimem()};
  }

  /// The same for a team that has `abi::kSmall`.
  HEDDLE_DEVICE ShortMailbox<1, abi::kSmallTeam> short_mailbox() const {
    char* const buffer = cell_at(members_.buffer_cell(progress_.epoch));
    // Or a loop around the call holds the address of the team's entry in registers.
    const Team anew(static_cast<int>(instr::opaque(team().handle())));
    return {buffer,
            HEDDLE_UNLIKELY(mover().is_multimem()) ? on_switch(anew, buffer).get() : nullptr,
            members_.pe_stride() * state().pe_distance,
            mailbox().flag(),
            size(),
            rank()};
  }
  /// Polls for members until `ready()` holds in the whole warp; see Mailbox::in_step.
  template <class Ready>
  HEDDLE_DEVICE void wait_in_step(Ready ready) const {
    wait_until([&] { return Group::scope == abi::Scope::thread ? ready() : instr::in_whole_warp(ready()); },
               [&] { return mailbox().site(); });
  }

  /// Sends the round's flag to every member. With `release`, all that the group read, wrote or moved before
  /// its last sync is done before a member sees the flag.
  /// `kMapped`: the caller knows that nothing goes, or is to be completed, on the network.
  template <bool kMapped = false>
  HEDDLE_DEVICE void signal(bool release) const {
    const auto route = mover();
    if (!kMapped && release && HEDDLE_UNLIKELY(completes_puts(call_.kind) || by_network())) {
      if (group_.rank() == 0) network::quiet();
      group_.sync();  // the requests are complete before any thread sends a flag
    }
    if (route.is_multimem()) return add_to_counters(release);
    if (!kMapped && HEDDLE_UNLIKELY(by_network())) {
      if (group_.rank() == 0) network::arrive(team(), mailbox().flag_cell(0), flagged(0, mailbox().flag()));
      return;
    }

    const auto word = [&] { return mailbox().flag_cell(rank()); };  // not held across a call
    const auto flag = [&] { return flagged(0, mailbox().flag()); };
    if (release && signals()) {
      if constexpr (RouteSet::kStaged) {
        // Buffers are written by pointer and read by the engines, and the other way round.
        if (route.is_staged()) release_across_proxies();
      }
      if (!route.is_staged()) instr::fence_release();  // the group's accesses before the flags
    }
    if constexpr (!kMapped && RouteSet::kFabric) {
      if (route.is_staged() && !members_.has(abi::kMapped)) {
        const instr::Word16 line{flag(), 0};
        if (group_.rank() == 0) instr::store_relaxed(word(), flag());
        return route.staged().put_all(group_, members_, word(), &line, sizeof line, true);
      }
    }
    HEDDLE_NO_UNROLL
    for (const int member : Turns(instr::opaque(group_.rank()), group_.size(), size()))
      instr::store_relaxed(on_pe(word(), members_.pe(member)), flag());
  }

  /// Waits, spread over the group, for every member's flag, or until `limit.is_over()`. False for a thread
  /// that gave up. The caller syncs the group next.
  template <class Limit = Patient>
  HEDDLE_DEVICE bool await(bool acquire, Limit limit = {}) const {
    // A lone thread polls several members at once, or it would pay a round trip to L2 for each.
    constexpr int kAtOnce = Group::scope == abi::Scope::thread ? abi::kMembersPolledAtOnce : 1;
    const auto route = mover();
    const int words = route.is_multimem() ? 1 : (by_network() ? network::rails_of(team()) : size());
    const int at_once = by_network() ? 1 : kAtOnce;  // the rails' words are not side by side
    // A warp waits whole; see Mailbox::in_step. But only the thread that added knows what a counter should
    // read.
    const int lane = route.is_multimem() ? 0 : group_.rank() % kWarpSize;
    bool arrived = true;
    HEDDLE_NO_UNROLL
    for (int base = instr::opaque(group_.rank()) - lane; base < words && arrived;
         base += at_once * group_.size()) {
      const int first = base + lane < words ? base + lane : words - 1;
      const abi::ChannelState& channel = team().channel_state();
      const uint64_t* word =
          route.is_multimem() ? &channel.counters[progress_.epoch % 2] : mailbox().flag_cell(first);
      if (by_network()) word = on_pe(mailbox().flag_cell(0), network::keeper_of_rail(team(), first));
      const uint64_t wanted =
          route.is_multimem() ? channel.arrivals[progress_.epoch % 2] : flagged(0, mailbox().flag());
      wait_until(
          [&] {
            uint64_t seen[kAtOnce];
            HEDDLE_UNROLL
            for (int b = 0; b < kAtOnce; ++b)
              seen[b] = b == 0 || (b < at_once && first + b < words)
                            ? instr::load_relaxed(word + b * (abi::kCellBytes / 8))
                            : wanted;
            arrived = true;
            HEDDLE_UNROLL
            for (const uint64_t value : seen) arrived = all_of(arrived, value == wanted);
            return (kAtOnce > 1 ? arrived : instr::in_all_lanes(arrived)) || limit.is_over();
          },
          [&] { return mailbox().site(); });
      if (!acquire) continue;
      if constexpr (RouteSet::kStaged) {
        if (route.is_staged()) {
          fabric::fence_all<MemoryOrder::acquire>();  // the other half of that in `signal`
          continue;
        }
      }
      instr::fence_acquire();  // pairs with each member's release
    }
    return arrived;
  }

  /// A barrier completes puts to any PE, since a member that leaves it may go on to tell a third.
  HEDDLE_DEVICE static bool completes_puts(abi::Kind kind) {
    return RouteSet::kNetwork && kind == abi::Kind::barrier && state().network != nullptr;
  }

  /// Ends a round that `next_round` began, with flags. It acquires, and releases on request.
  HEDDLE_DEVICE void finish_with_flags(bool release) {
    detail::call_waiting<Group::scope, kBuild, send_flags>(this, release);
    record_call();
    detail::call_waiting<Group::scope, kBuild, await_flags>(this);
    group_.sync();  // hands what the waiting threads acquired to the others
    // The members' blocks are running, so this one ends however much room the next kernel takes.
    if constexpr (kOnStream) instr::admit_next_kernel();
  }

  /// A whole round of flags, after all that the group has done.
  HEDDLE_DEVICE void meet(bool release) {
    group_.sync();  // puts every thread's accesses before the signalling threads' flags
    next_round();
    finish_with_flags(release);
  }

  /// Whether the meeting with which a call starts to use the members' buffers must release. On a stream, the
  /// end of the kernels before has made their writes visible to mapped peers.
  HEDDLE_DEVICE bool releases_on_entry() const {
    return !kOnStream || has_written_ || mover().is_network() || mover().is_staged();
  }
  /// The group has written what the members are about to read.
  HEDDLE_DEVICE void note_writes() { has_written_ = kOnStream; }
  /// The meetings before a call's first move and behind its last.
  HEDDLE_DEVICE void enter() {
    meet_at(Edge::entry, releases_on_entry());
    // The claim's answer has come by now, and the move can use its register.
    confirm_claim();
    found_ = opens() - abi::kOneOpen;
  }
  HEDDLE_DEVICE void leave(bool release) { meet_at(Edge::exit, release); }

  /// Makes this the group's own opening of the channel. `record_call` then claims it.
  HEDDLE_DEVICE void open() {
    claim_ = kChecks ? Claim::due : Claim::none;
    if (kChecks) progress_.opens += abi::kOneOpen;
    found_ = progress_.opens - abi::kOneOpen;
  }
  /// The same, but claims it now. Nothing waits for the answer or the progress until `confirm_claim`, so the
  /// caller's first loads are in flight with those. A long wait looks for itself.
  HEDDLE_DEVICE void open_at_once(bool claims = true) {
    if (kChecks && claims && keeps_records(group_)) found_ = add_own_open();
    claimed_at_once_ = true;
  }
  /// Ends the job unless the channel was as its last user left it. The call has been recorded.
  HEDDLE_DEVICE void confirm_claim() const {
    const bool knows = !claimed_at_once_ || keeps_records(group_);
    if (kChecks && HEDDLE_UNLIKELY(all_of(knows, found_ + abi::kOneOpen != opens())))
      end_in<fail_channel>(team(), opens());
  }

  HEDDLE_DEVICE void close(bool inside_round = false) const {
    close_channel(group_, team(), {progress_.epoch, opens() + (inside_round ? 1 : 0)});
  }

 private:
  enum class Edge : uint8_t { none, entry, exit };
  /// Of a call that has opened the channel for itself, until it is recorded.
  enum class Claim : uint8_t { none, due, made };

  HEDDLE_DEVICE uint32_t add_own_open() const {
    return instr::add_on_device(&team().channel_state().opens, abi::kOneOpen);
  }

  HEDDLE_DEVICE void meet_at([[maybe_unused]] Edge edge, bool release) {
    if constexpr (RouteSet::kFabric) edge_ = edge;
    meet(release);
    if constexpr (RouteSet::kFabric) edge_ = Edge::none;
  }

  /// Each pair of proxies costs a system fence. Outside a call, its buffers are accessed by pointer.
  HEDDLE_DEVICE void release_across_proxies() const {
    using fabric::Proxy;
    if (!RouteSet::kFabric || edge_ == Edge::none) return fabric::fence_all<MemoryOrder::release>();
    if (edge_ == Edge::entry) return fabric::fence<Proxy::fabric, Proxy::generic, MemoryOrder::release>();
    fabric::fence<Proxy::generic, Proxy::fabric, MemoryOrder::release>();
  }

  HEDDLE_DEVICE static void send_flags(const Rounds* self, bool release) { self->signal(release); }
  HEDDLE_DEVICE static void await_flags(const Rounds* self) { self->await(true); }

  HEDDLE_DEVICE bool signals() const { return static_cast<int>(group_.rank()) < size(); }

  /// One multicast add to the counter of the round's parity. The addend holds the flag, so the counter
  /// reaches the awaited value only if all members are in the same call.
  HEDDLE_DEVICE void add_to_counters(bool release) const {
    if (group_.rank() != 0) return;
    abi::ChannelState& channel = team().channel_state();
    const uint64_t addend = flagged(1, mailbox().flag());
    if (release) {
      instr::fence_alias();    // data written at one of its two addresses is read at the other
      instr::fence_release();  // the group's accesses before the add
    }
    multimem_reduce<Sum>(on_switch(team(), &channel.counters[progress_.epoch % 2]), addend);
    channel.arrivals[progress_.epoch % 2] += addend * static_cast<uint32_t>(size());
  }

  Group group_;
  Members members_;
  RouteSet routes_;
  abi::Progress progress_;
  uint32_t found_;  ///< by the claim
  uint32_t hash_ = 0;
  abi::Call call_ = call_of(abi::Kind::none);
  bool recorded_ = false;
  Claim claim_ = Claim::none;
  bool claimed_at_once_ = false;
  bool has_written_ = false;
  Edge edge_ = Edge::none;
  CallTrace<> trace_;
};

/// Of any handle and channel, so that this load is in flight together with the team's. The group has synced
/// since any of its threads last had the channel.
HEDDLE_DEVICE abi::Progress progress_if_any(Team team) {
  return !kChecks || all_of(team.has_entry(), has_channel(team)) ? instr::load(&team.progress())
                                                                 : abi::Progress{};
}

/// Loads and takes the channel, or fails in the name of `call`.
template <class Group, class RouteSet>
HEDDLE_DEVICE Rounds<Group, RouteSet> open_rounds(Group group, Team team, RouteSet routes,
                                                  const abi::Call& call) {
  Rounds<Group, RouteSet> rounds(group, members_of(team, call), routes, {});
  rounds.open_at_once();
  // Word by word: a pair would be copied apart at once, which waits for it.
  const abi::Progress& stored = team.progress();
  rounds.progress() = {instr::load_if(true, &stored.epoch), instr::load_if(true, &stored.opens)};
  return rounds;
}

}  // namespace heddle::detail
