// Asynchronous transfers between a block's shared memory and symmetric memory on any PE.
#pragma once

#include <heddle/fabric/reductions.cuh>

namespace heddle::fabric {

/// A group's outstanding operations. The whole group makes it, flushes it and leaves its scope together.
///
/// Each operation names its *issuer* first: the group or any part of it, such as `Warp{}` or `Thread{}`. All
/// of the issuer's threads call it with equal arguments, and what they wrote to shared memory before is sent;
/// writers outside the issuer must have synchronised with it. `count` is in elements. Both addresses and the
/// bytes are multiples of 16. Operations are not ordered among themselves.
///
/// A target is `on(pe, symmetric)` or `across(team, symmetric)`. It is reached through logical endpoints
/// where the job has them and the kernel was built for them, and else by the bulk engine. A target may
/// also be an endpoint's address.
template <class Group>
class Session {
  HEDDLE_REQUIRE_GROUP(Group);
  static_assert(Group::scope != abi::Scope::grid,
                "a Session lives in shared memory, so it spans one block at most");

 public:
  /// `workspace` is in shared memory, and serves no other live session.
  HEDDLE_DEVICE Session(Group group, Workspace& workspace) : group_(group), space_(&workspace) {
    detail::require_initialized();
    if (kChecks && !instr::is_shared(space_))
      refuse(abi::Fault::not_shared, reinterpret_cast<uintptr_t>(space_));
    engine::open_workspace(group_, space_);
  }
  /// Flushes. A failure that no earlier flush returned ends the job with its report.
  HEDDLE_DEVICE ~Session() {
    const Report report = flush();
    if (report.failed) refuse(abi::Fault::fabric_error, report.code);
    engine::close_workspace(group_, space_);
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  template <class Issuer, template <class> class Target, class T>
  HEDDLE_DEVICE void put(Issuer issuer, Target<T> dst, const T* shared, size_t count) {
    write(issuer, engine::Overwrite{}, dst, shared, count);
  }
  template <class Issuer, template <class> class Target, class T>
  HEDDLE_DEVICE void put(Issuer issuer, Target<T> dst, const T* shared, size_t count, Counter counter) {
    write(issuer, engine::Overwrite{}, dst, shared, count, counter);
  }
  /// Leaves the target's other elements alone.
  template <class Issuer, template <class> class Target, class T>
  HEDDLE_DEVICE void put(Issuer issuer, Target<T> dst, const T* shared, size_t count, Mask mask) {
    static_assert(16 % sizeof(T) == 0, "a mask needs elements of 1, 2, 4, 8 or 16 bytes");
    engine::Overwrite how{0};
    for (uint32_t i = 0; i < 16; ++i)
      how.mask |= static_cast<uint16_t>((mask.elements >> i / sizeof(T) & 1U) << i);
    if (how.mask == instr::kEveryByte) return put(issuer, dst, shared, count);

    const engine::Operation operation = engine::operation_on(dst, shared, count, false);
    if (!begin(issuer, operation)) return;
    const auto bytes = static_cast<uint32_t>(operation.bytes);
    const engine::Ports ports(operation, operation.end());
    for (int i = 0; i < ports.size(); ++i) {
      const engine::Port port = ports[i];
      if (port.mapped()) {
        how.store_masked(issuer, detail::on_pe(operation.symmetric, port.pe), shared, bytes);
      } else if (issuer.rank() == 0) {
        engine::issue_write(engine::Metered{space_}, how, port, operation.symmetric, shared, bytes);
      }
    }
  }

  /// `dst[i] = op(dst[i], shared[i])`, atomically per element. See `reduce_supported`.
  template <class Issuer, template <class> class Target, class T, class Op>
  HEDDLE_DEVICE void reduce(Issuer issuer, Target<T> dst, const T* shared, size_t count, Op /*op*/) {
    write(issuer, engine::combine_for<T, Op>(), dst, shared, count);
  }
  template <class Issuer, template <class> class Target, class T, class Op>
  HEDDLE_DEVICE void reduce(Issuer issuer, Target<T> dst, const T* shared, size_t count, Op /*op*/,
                            Counter counter) {
    write(issuer, engine::combine_for<T, Op>(), dst, shared, count, counter);
  }
  /// No instruction does this, so the elements of `shared` that `mask` leaves out are **overwritten** with
  /// the operator's identity, and all are sent.
  template <class Issuer, template <class> class Target, class T, class Op>
  HEDDLE_DEVICE void reduce(Issuer issuer, Target<T> dst, T* shared, size_t count, Op op, Mask mask) {
    static_assert(
        meta::is_integral_v<T>,
        "a masked reduce takes only integers: no floating-point value leaves every other unchanged");
    if constexpr (meta::is_integral_v<T>) {
      if (!begin(issuer, engine::operation_on(dst, shared, count, false))) return;
      for (size_t i = issuer.rank(); i < count; i += issuer.size()) {
        if ((mask.elements >> i % (16 / sizeof(T)) & 1U) == 0) shared[i] = engine::identity_of<T, Op>();
      }
      reduce(issuer, dst, shared, count, op);
    }
  }

  /// The data is there after the next flush.
  template <class Issuer, class T, template <class> class Target, class Source>
  HEDDLE_DEVICE void get(Issuer issuer, T* shared, Target<Source> src, size_t count) {
    static_assert(meta::is_same_v<Target<Source>, Remote<Source>> ||
                      meta::is_same_v<Target<Source>, UnicastAddress<Source>>,
                  "get reads one PE; pull_reduce reads a team");
    static_assert(meta::is_same_v<const T, const Source>, "get does not convert between types");
    const engine::Operation operation = engine::operation_on(src, shared, count, true);
    if (!begin(issuer, operation) || issuer.rank() != 0) return;
    const engine::Ports ports(operation, operation.end());
    engine::issue_get(engine::Metered{space_}, shared, ports[0], operation.symmetric,
                      static_cast<uint32_t>(operation.bytes));
  }

  /// `shared[i]` becomes `op` over every member's `src[i]`, by the next flush. The switch does it, in no
  /// stated order, where it has the form; else the warp does, in rank order, with any functor.
  template <Accumulation Sums = Accumulation::wide, class T, class Source, class Op>
  HEDDLE_DEVICE void pull_reduce(Warp issuer, T* shared, Replicas<Source> src, size_t count, Op op) {
    static_assert(meta::is_same_v<const T, const Source>, "pull_reduce does not convert between types");
    static_assert(16 % sizeof(T) == 0, "pull_reduce needs elements of 1, 2, 4, 8 or 16 bytes");
    static_assert(Group::scope != abi::Scope::thread, "pull_reduce needs a session of a warp at least");
    const engine::Operation operation = engine::operation_on(src, shared, count, true);
    if (begin(issuer, operation)) engine::pull_reduce<Sums>(space_, operation, shared, op);
  }

  /// The same by the switch alone, so only for the forms that it has, and by a whole warp.
  template <Accumulation Sums = Accumulation::wide, class T, class Source, class Op>
  HEDDLE_DEVICE void pull_reduce(Warp issuer, T* shared, MulticastAddress<Source> src, size_t count,
                                 Op /*op*/) {
    static_assert(meta::is_same_v<const T, const Source>, "pull_reduce does not convert between types");
    static_assert(Group::scope != abi::Scope::thread, "pull_reduce needs a session of a warp at least");
    static_assert(engine::kSwitchPulls<T, Op, Sums>,
                  "the switch lacks this pull-reduction. Sum half and bf16 with Accumulation::element, or "
                  "pass fabric::across");
    const engine::Operation operation = engine::operation_on(src, shared, count, true);
    if (!begin(issuer, operation)) return;
    if (kChecks && issuer.size() != kWarpSize)
      engine::refuse(operation, abi::Fault::short_warp, Block::size());
    if constexpr (engine::kSwitchPulls<T, Op, Sums>)
      engine::pull_by_switch<T, Op>(space_, operation, engine::named_port(operation), shared);
  }

  /// Starts the operations that the calling thread took part in. Until then they need not move.
  HEDDLE_DEVICE static void submit() { engine::submit_operations(); }

  /// Submits, and returns once `issuer` may overwrite the sources of the writes that it issued.
  template <class Issuer>
  HEDDLE_DEVICE static void wait_sources(Issuer issuer) {
    submit();
    instr::bulk_wait_reads();
    if (engine::fabric_present()) instr::fabric_wait_reads();
    issuer.sync();
  }

  /// By the whole group. Completes every operation; each thread gets the same report. Other PEs, and this
  /// one's own pointers, see the writes only after fences: see `fence_all`.
  [[nodiscard]] HEDDLE_DEVICE Report flush() { return engine::end_phase(group_, space_, true); }

 private:
  HEDDLE_DEVICE static void refuse(abi::Fault fault, uint64_t value) {
    engine::refuse({nullptr, nullptr, 0, -1, -1, engine::Addressed::pe, false}, fault, value);
  }

  /// Returns whether there is anything to move.
  template <class Issuer>
  HEDDLE_DEVICE static bool begin(Issuer issuer, const engine::Operation& operation) {
    HEDDLE_REQUIRE_GROUP(Issuer);
    if (operation.bytes == 0) return false;
    if constexpr (kChecks) engine::check_operation(operation);
    issuer.sync();
    if (issuer.rank() == 0) instr::fence_async_shared();  // the threads' use of `shared` before the engine's
    return true;
  }

  template <class Issuer, class How, class Target, class T>
  HEDDLE_DEVICE void write(Issuer issuer, How how, Target dst, const T* shared, size_t count) {
    const engine::Operation operation = engine::operation_on(dst, shared, count, false);
    if (!begin(issuer, operation) || issuer.rank() != 0) return;
    const engine::Ports ports(operation, operation.end());
    for (int i = 0; i < ports.size(); ++i) {
      engine::issue_write(engine::Metered{space_}, how, ports[i], operation.symmetric, shared,
                          static_cast<uint32_t>(operation.bytes));
    }
  }

  template <class Issuer, class How, class Target, class T>
  HEDDLE_DEVICE void write(Issuer issuer, How how, Target dst, const T* shared, size_t count,
                           Counter counter) {
    const engine::Operation operation = engine::operation_on(dst, shared, count, false);
    if (!begin(issuer, operation) || issuer.rank() != 0) return;
    if constexpr (kChecks) engine::check_counter(operation, counter.symmetric);
    const void* data_end = operation.end();
    const void* counter_end = counter.symmetric + 2;
    const engine::Ports ports(operation, data_end > counter_end ? data_end : counter_end);
    for (int i = 0; i < ports.size(); ++i) {
      engine::issue_counted_write(space_, how, ports[i], operation.symmetric, shared,
                                  static_cast<uint32_t>(operation.bytes), counter.symmetric);
    }
  }

  Group group_;
  Workspace* space_;
};

/// Returns once this PE's `counter` has reached `bytes`. The group may then read what was counted. Only a
/// total that covers whole writes says anything about their data.
template <class Group>
HEDDLE_DEVICE void wait_counter(Group group, const uint64_t* counter, uint64_t bytes) {
  HEDDLE_REQUIRE_GROUP(Group);
  detail::require_initialized();
  if (group.rank() == 0) {
    if (kChecks && !detail::in_heap(counter, sizeof *counter)) {
      engine::refuse({const_cast<uint64_t*>(counter), nullptr, 8, -1, -1, engine::Addressed::pe, true},
                     abi::Fault::src_outside_heap, 8);
    }
    uint64_t seen = 0;
    detail::wait_until(
        [&] {
          seen = instr::load_relaxed(counter);
          return seen >= bytes;
        },
        [&] {
          return abi::ValueWait{reinterpret_cast<uintptr_t>(counter), seen, bytes, abi::Type::u64,
                                static_cast<uint8_t>(Compare::ge)};
        });
    fence_all<MemoryOrder::acquire>();
  }
  group.sync();
}

}  // namespace heddle::fabric
