// An open channel: a barrier that can be split, a mailbox, and collectives of values in registers.
#pragma once

#include <heddle/channel/network_mailbox.cuh>
#include <heddle/channel/seat.cuh>

namespace heddle {

/// One round of a channel's mailbox, from `Channel::round()` to the end of its scope, which the whole group
/// reaches together. In between, any thread may send and receive on its own.
///
/// A value is of any trivially copyable type, and takes a line for every 4 bytes. `index` counts values of
/// that type in the sender's share of the receiver's mailbox. Write each place at most once in a round. A
/// message orders no other memory. It costs one store and one poll, and no fence.
template <class Rounds>
class Round {
 public:
  HEDDLE_DEVICE Round(Rounds& rounds, bool& under_way)
      : rounds_(rounds), mailbox_(rounds.next_round()), under_way_(under_way) {
    rounds.signal(false);  // so that all hear from all, whatever they send
    rounds.record_call();
  }
  HEDDLE_DEVICE ~Round() {
    rounds_.await(false);
    rounds_.end_call();
    rounds_.group().sync();  // all of this round has been read before the next begins
    under_way_ = false;
  }
  Round(const Round&) = delete;
  Round& operator=(const Round&) = delete;

  /// How many values one member can send another.
  template <class Value>
  HEDDLE_DEVICE uint32_t capacity() const {
    return detail::lines_of(rounds_.members()) / detail::kLinesOf<Value>;
  }

  /// `member` may be the caller's own rank.
  template <class Value>
  HEDDLE_DEVICE void send(int member, uint32_t index, const Value& value) const {
    check<Value>(member, index);
    mailbox_.send(member, index, value);
  }
  /// To every member, the caller included. One store if the team has a multicast object.
  template <class Value>
  HEDDLE_DEVICE void send_all(uint32_t index, const Value& value) const {
    check<Value>(0, index);
    mailbox_.send_all(index, value, {});
  }

  /// Waits for what `member` sent.
  template <class Value>
  HEDDLE_DEVICE Value receive(int member, uint32_t index) const {
    check<Value>(member, index);
    return instr::bit_cast<Value>(mailbox_.receive(member, index, true, detail::Values<Value, 1>{}));
  }
  /// Waits for a T from every member and combines them in rank order. Built-ins give narrow floats in fp32.
  template <class T, class Op = Sum>
  HEDDLE_DEVICE detail::Wide<T, Op> reduce(uint32_t index, Op op = {}) const {
    using Result = detail::Wide<T, Op>;
    check<T>(0, index);
    const auto total = mailbox_.template reduce<T>(index, {}, detail::Values<T, 1>{}, 1, op);
    return instr::bit_cast<Result>(total.template result_as<Result>());
  }

 private:
  template <class Value>
  HEDDLE_DEVICE void check(int member, uint32_t index) const {
    const bool is_member = static_cast<uint32_t>(member) < static_cast<uint32_t>(rounds_.size());
    if (!kChecks || !HEDDLE_UNLIKELY(!detail::all_of(is_member, index < capacity<Value>()))) return;
    abi::Call call = rounds_.call();
    call.pe = member;
    call.count = detail::lines_of(rounds_.members());
    detail::fail(
        is_member ? abi::Fault::mailbox_too_small : abi::Fault::pe_out_of_range, call,
        rounds_.team().handle(),
        is_member ? (uint64_t{index} + 1) * detail::kLinesOf<Value> : static_cast<uint64_t>(rounds_.size()));
  }

  Rounds& rounds_;
  detail::Mailbox mailbox_;
  bool& under_way_;
};

/// A team's channel, held by one group on each member. It checks and loads once, keeps its state in
/// registers, and stores that when it goes out of scope, so a call on it is shorter than a lone one.
/// Everything is inline unless the network route is among its routes.
///
/// The whole group opens it, makes every call with equal arguments, and closes it. Opening and closing
/// synchronise the group and involve no other member: each member may hold the channel for as long as it
/// likes. Meanwhile nothing else on this PE may use the channel; that ends the job with a message, in the
/// next call or at the close.
template <class Group, class RouteSet = FileRoutes>
class Channel {
  HEDDLE_REQUIRE_GROUP(Group);
  static_assert(Group::scope != abi::Scope::grid, "give each block its own: team.on_channel(blockIdx.x)");
  using Rounds = detail::Rounds<Group, RouteSet>;

 public:
  HEDDLE_DEVICE Channel(Group group, Team team, RouteSet routes = {})
      : rounds_(open(group, team, routes)), seat_(detail::Seat(group, rounds_.members()).kept()) {
    group.sync();  // all threads have read the epoch before one of them can store it
  }
  HEDDLE_DEVICE ~Channel() {
    rounds_.confirm_claim();
    rounds_.close(under_way_);
  }
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  HEDDLE_DEVICE Group group() const { return rounds_.group(); }
  HEDDLE_DEVICE Team team() const { return rounds_.team(); }
  HEDDLE_DEVICE int size() const { return rounds_.size(); }
  HEDDLE_DEVICE int rank() const { return rounds_.rank(); }

  /// The first half of a barrier. Synchronises the group, and waits for no member. `release` costs a system
  /// fence, and makes all that the group wrote or put before visible to those whose wait acquires.
  /// It pairs with `heddle::barrier` too. The next call on the channel must be a wait.
  HEDDLE_DEVICE void arrive(MemoryOrder order = MemoryOrder::release) {
    abi::Call barrier = call(abi::Kind::barrier);
    barrier.route = detail::choose_route(rounds_.routes(), rounds_.members(), {}, barrier);
    begin(barrier);
    rounds_.next_round();
    rounds_.signal(order > MemoryOrder::relaxed);
    rounds_.record_call();
  }
  /// The second half: returns once every member has arrived, with the group synchronised.
  HEDDLE_DEVICE void wait(MemoryOrder order = MemoryOrder::acquire) {
    require_order(true);
    rounds_.await(order > MemoryOrder::relaxed);
    rounds_.end_call();
    group().sync();  // hands what the waiting threads acquired to the others
    under_way_ = false;
  }
  /// The same, but gives up after about `nanoseconds` and returns false in every thread. Wait again, or close
  /// the channel; once closed without a successful wait, it cannot be used again.
  [[nodiscard]] HEDDLE_DEVICE bool wait_for(uint64_t nanoseconds, MemoryOrder order = MemoryOrder::acquire) {
    require_order(true);
    uint32_t* timed_out = &team().channel_state().timed_out;
    if (!rounds_.await(order > MemoryOrder::relaxed, TimeLimit{instr::nanoseconds(), nanoseconds}))
      instr::store_relaxed(timed_out, 1U);
    group().sync();  // hands on what the waiting threads acquired, and whether any gave up
    under_way_ = instr::load_relaxed(timed_out) != 0;
    group().sync();  // all have read that before it is cleared, or set again
    if (!under_way_) {
      rounds_.end_call();
      return true;
    }
    if (group().rank() == 0) instr::store_relaxed(timed_out, 0U);
    group().sync();  // it is clear before the next wait sets it
    return false;
  }
  HEDDLE_DEVICE void barrier() {
    arrive();
    wait();
  }

  /// Synchronises the group and starts a round of the mailbox. The members must map each other.
  [[nodiscard]] HEDDLE_DEVICE Round<Rounds> round() {
    abi::Call round = call(abi::Kind::round);
    round.algorithm = abi::Algorithm::one_shot;
    round.route = detail::mapped_route<RouteSet>(rounds_.members(), {});
    detail::require_mapped(rounds_.members(), round);
    begin(round);
    return {rounds_, under_way_};
  }

  // Collectives of values in registers, of any trivially copyable type. Each thread has a value of its own,
  // and deals with the threads of the same rank on the other members, so the groups are of one size. They
  // cost one round while the group's values fit the mailbox, and over the network one trip.

  /// The members' values, combined in rank order. Built-ins combine narrow floats in fp32, and round once.
  template <class T, class Op = Sum>
  HEDDLE_DEVICE T all_reduce(const T& mine, Op op = {}) {
    const auto own = instr::bit_cast<detail::Values<T, 1>>(mine);
    detail::Accumulator<T, Op, detail::Values<T, 1>> total{};
    exchange<T>(
        abi::Kind::reduce, operator_of<Op>, kEveryMember, own,
        [&](const detail::Mailbox& mailbox, uint32_t index) {
          total = mailbox.reduce<T>(index, {rank()}, own, 1, op);
        },
        [&](int member, const detail::Values<T, 1>& bits) {
          member == 0 ? total.start(bits) : total.add(op, bits, 1);
        });
    return instr::bit_cast<T>(total.result());
  }
  /// Calls `take(member, value)` for every member, in rank order.
  template <class T, class Take>
  HEDDLE_DEVICE void all_gather(const T& mine, Take take) {
    using Bits = detail::Values<T, 1>;
    const auto own = instr::bit_cast<Bits>(mine);
    exchange<T>(
        abi::Kind::fcollect, abi::Operator::none, kEveryMember, own,
        [&](const detail::Mailbox& mailbox, uint32_t index) {
          mailbox.receive_each(index, {rank()}, own, sizeof own, [&](int first) {
            return [&, member = first](const Bits& bits, bool exists) mutable {
              if (exists) take(member++, instr::bit_cast<T>(bits));
            };
          });
        },
        [&](int member, const Bits& bits) { take(member, instr::bit_cast<T>(bits)); });
  }
  /// The value of team rank `root`.
  template <class T>
  HEDDLE_DEVICE T broadcast(const T& mine, int root) {
    if (kChecks && HEDDLE_UNLIKELY(static_cast<uint32_t>(root) >= static_cast<uint32_t>(size())))
      detail::fail(abi::Fault::pe_out_of_range, call(abi::Kind::broadcast, root), team().handle(), size());
    auto bits = instr::bit_cast<detail::Values<T, 1>>(mine);
    exchange<T>(
        abi::Kind::broadcast, abi::Operator::none, root, bits,
        [&](const detail::Mailbox& mailbox, uint32_t index) {
          bits = mailbox.receive(root, index, root != rank(), bits);
        },
        [&](int /*member*/, const detail::Values<T, 1>& of_root) { bits = of_root; });
    return instr::bit_cast<T>(bits);
  }

  /// What the collectives of <heddle/collectives.cuh> run on.
  HEDDLE_DEVICE Rounds& rounds() {
    require_order(false);
    return rounds_;
  }
  HEDDLE_DEVICE const detail::Seat& seat() const { return seat_; }
  /// After a call that has had the seat's registers for its own work.
  HEDDLE_DEVICE void retake_seat() {
    detail::Members members = rounds_.members();
    members.begin_step();
    seat_ = detail::Seat(group(), members).kept();
  }

 private:
  using Slots = detail::network::Slots;
  static constexpr int kEveryMember = Slots::kEveryMember;

  struct TimeLimit {
    uint64_t since;
    uint64_t nanoseconds;
    HEDDLE_DEVICE bool is_over() const { return instr::nanoseconds() - since >= nanoseconds; }
  };

  HEDDLE_DEVICE static abi::Call call(abi::Kind kind, int root = 0) {
    return detail::call_of(kind, Group::scope, root);
  }

  HEDDLE_DEVICE static Rounds open(Group group, Team team, RouteSet routes) {
    group.sync();  // any thread may have had the channel last
    return detail::open_rounds(group, team, routes, call(abi::Kind::none));
  }

  HEDDLE_DEVICE void require_order(bool under_way) const {
    if (kChecks && HEDDLE_UNLIKELY(under_way_ != under_way))
      detail::fail(abi::Fault::round_order, call(abi::Kind::none), team().handle(), under_way_ ? 1 : 0);
  }

  HEDDLE_DEVICE void begin(const abi::Call& call, uint32_t element_bytes = 0) {
    require_order(false);
    under_way_ = true;
    rounds_.begin_call(call, element_bytes);
    group().sync();  // every thread has come, and its accesses are before any flag or message
  }

  /// The threads of `sender` send `own` to the other members. All then call `receive(mailbox, index)`, or
  /// over the network `take(member, value)` for each sender in rank order.
  template <class T, class Bits, class Receive, class Take>
  HEDDLE_DEVICE void exchange(abi::Kind kind, abi::Operator op, int sender, Bits own, Receive receive,
                              Take take) {
    const uint32_t capacity = begin_values<T>(kind, op, sender == kEveryMember ? 0 : sender);
    const bool sends = sender == kEveryMember || sender == rank();
    uint32_t first = 0;
    HEDDLE_NO_UNROLL
    do {
      const detail::Mailbox mailbox = rounds_.next_round();
      const uint32_t index = group().rank() - first;
      if (rounds_.by_network()) {
        shoot(detail::least(capacity, group().size() - first), index, sender, own, take);
      } else {
        if (index < capacity && sends) mailbox.send_all(index, own, {rank()});
        if (sender != kEveryMember) rounds_.signal(false);  // so that all hear from all
        rounds_.record_call();
        if (index < capacity) receive(mailbox, index);
        if (sender != kEveryMember) rounds_.await(false);
      }
      group().sync();  // all of this round has been read before the next begins
      first += capacity;
    } while (first < group().size());
    rounds_.end_call();
    under_way_ = false;
  }

  /// Gives the values that a round takes from each member.
  template <class T>
  HEDDLE_DEVICE uint32_t begin_values(abi::Kind kind, abi::Operator op, int root) {
    const detail::Members& members = rounds_.members();
    abi::Call values = call(kind, root);
    values.type = type_of<T>;
    values.op = op;
    values.count = group().size();
    values.algorithm = abi::Algorithm::values;
    values.route = detail::route_of_values<RouteSet>(members, values);
    begin(values, sizeof(T));
    const uint32_t lines = rounds_.by_network() ? Slots::lines(members) : detail::lines_of(members);
    if (detail::kLinesOf<T> > detail::kCellLines && HEDDLE_UNLIKELY(lines < detail::kLinesOf<T>)) {
      values.count = lines;
      detail::fail(abi::Fault::mailbox_too_small, values, team().handle(), detail::kLinesOf<T>);
    }
    return lines / detail::kLinesOf<T>;
  }

  /// A round of `exchange` over the network, for the threads whose `index` is below `count`.
  template <class Bits, class Take>
  HEDDLE_DEVICE void shoot(uint32_t count, uint32_t index, int sender, const Bits& own, Take& take) {
    if constexpr (RouteSet::kNetwork) {
      const Slots slots(rounds_.members(), rounds_.progress().epoch, count * sizeof own);
      if (index < count) slots.write(rank(), index, own);
      rounds_.record_call();
      slots.share(rounds_, sender);
      const int end = sender == kEveryMember ? size() : sender + 1;
      HEDDLE_NO_UNROLL
      for (int member = detail::greatest(sender, 0); index < count && member < end; ++member)
        take(member, slots.read<Bits>(member, index));
    }
  }

  Rounds rounds_;
  detail::Seat seat_;
  bool under_way_ = false;  ///< a round has begun and not ended
};

}  // namespace heddle
