// A collective's arguments with their types erased, and the checks on them, which the host runs too.
#pragma once

#include <heddle/primitives/operators.cuh>
#include <heddle/team.cuh>

namespace heddle::detail {

/// All that a collective which only copies needs of a type. Types of one layout share their code.
template <uint32_t kSize, uint32_t kAlign>
struct Layout {
  static constexpr uint32_t kBytes = kSize;
  static constexpr uint32_t kAlignment = kAlign;
};
template <class T, class Sized = meta::conditional_t<meta::is_void_v<T>, char, T>>
using LayoutOf = Layout<sizeof(Sized), alignof(Sized)>;

struct Request {
  abi::Kind kind;
  void* dst = nullptr;
  const void* src = nullptr;
  uint64_t count = 0;
  int root = 0;
  abi::Type type = abi::Type::bytes;
  uint32_t element_bytes = 1;
  uint32_t alignment = 1;
  abi::Operator op = abi::Operator::none;
  bool fits_lines = true;  ///< the mailbox can carry it
  bool fits_switch = true;
  uint64_t capacity = 0;   ///< alltoallv: the elements that `dst` holds
  int64_t dst_stride = 1;  ///< alltoalls, in elements
  int64_t src_stride = 1;

  template <class Element>
  HEDDLE_ANYWHERE static Request of(abi::Kind kind, abi::Type type, void* dst, const void* src,
                                    uint64_t count, int root = 0) {
    return {kind, dst, src, count, root, type, Element::kBytes, Element::kAlignment};
  }

  HEDDLE_ANYWHERE uint64_t bytes() const { return saturated_bytes(count, element_bytes); }
  HEDDLE_ANYWHERE bool has_payload() const { return kind != abi::Kind::sync && kind != abi::Kind::barrier; }
  HEDDLE_ANYWHERE bool is_empty() const { return (kind == abi::Kind::alltoallv ? capacity : count) == 0; }
  HEDDLE_ANYWHERE bool irregular() const {
    return kind == abi::Kind::alltoallv || kind == abi::Kind::alltoalls;
  }
  /// Whether members read this PE's source, and whether they write its destination.
  HEDDLE_ANYWHERE bool src_is_symmetric() const {
    return kind == abi::Kind::reduce || kind == abi::Kind::reducescatter;
  }
  HEDDLE_ANYWHERE bool dst_is_symmetric() const { return has_payload() && kind != abi::Kind::reducescatter; }

  HEDDLE_ANYWHERE uint64_t src_extent(int members) const {
    const bool per_member = kind == abi::Kind::alltoall || kind == abi::Kind::reducescatter;
    return irregular() ? 0 : bytes() * static_cast<uint32_t>(per_member ? members : 1);
  }
  HEDDLE_ANYWHERE uint64_t dst_extent(int members) const {
    if (kind == abi::Kind::alltoallv) return saturated_bytes(capacity, element_bytes);
    const bool per_member = kind != abi::Kind::broadcast && !src_is_symmetric();
    const uint64_t packed = bytes() * static_cast<uint32_t>(per_member ? members : 1);
    if (kind != abi::Kind::alltoalls || packed == 0) return packed;
    return saturated_bytes(packed - element_bytes, static_cast<uint64_t>(dst_stride < 1 ? 1 : dst_stride)) +
           element_bytes;
  }

  HEDDLE_ANYWHERE abi::Call describe(abi::Scope scope) const {
    abi::Call call{};
    call.kind = kind;
    call.scope = scope;
    call.type = type;
    call.op = op;
    call.pe = root;
    call.count = count;
    call.dst = reinterpret_cast<uintptr_t>(dst);
    call.src = reinterpret_cast<uintptr_t>(src);
    return call;
  }
};

/// Whether the buffers overlap other than in the one way that the collective allows. Both hold something.
HEDDLE_ANYWHERE bool overlaps(const Request& request, int members, int rank) {
  if (request.irregular()) return false;
  const uint64_t ahead = reinterpret_cast<uintptr_t>(request.dst) - reinterpret_cast<uintptr_t>(request.src);
  const uint64_t last_of_dst = request.dst_extent(members) - 1;
  const bool meet = ahead + last_of_dst < request.src_extent(members) + last_of_dst;
  const uint64_t own_block = request.bytes() * static_cast<uint32_t>(rank);
  const uint64_t in_place = request.kind == abi::Kind::fcollect
                                ? 0 - own_block
                                : (request.kind == abi::Kind::reducescatter ? own_block : 0);
  const bool reads_src = request.kind != abi::Kind::broadcast || rank == request.root;
  return all_of(meet, reads_src, request.kind == abi::Kind::alltoall || ahead != in_place);
}

HEDDLE_ANYWHERE bool is_aligned(const Request& request, uint32_t alignment) {
  return (reinterpret_cast<uintptr_t>(request.dst) | reinterpret_cast<uintptr_t>(request.src)) % alignment ==
         0;
}

/// Calls `rule(holds, fault, value)` for each rule on the arguments, the gravest first. `shape` is all zero
/// for a team that does not exist. Nothing branches, since each branch would add to a small call's latency.
template <class Rule>
HEDDLE_ANYWHERE void for_rules(const Request& request, Team team, const TeamShape& shape, const char* heap,
                               uint64_t heap_bytes, Rule& rule) {
  using abi::Fault;
  const int members = shape.size & (2 * abi::kMaxPes - 1);  // tells the compiler that extents fit 32 bits
  rule(members != 0, Fault::invalid_team, 0);
  rule(static_cast<uint32_t>(team.channel()) < abi::kChannels, Fault::invalid_channel, team.channel());
  rule(request.kind != abi::Kind::broadcast ||
           static_cast<uint32_t>(request.root) < static_cast<uint32_t>(members),
       Fault::pe_out_of_range, members);
  rule(request.dst_stride >= 1, Fault::invalid_stride, request.dst_stride);
  rule(request.src_stride >= 1, Fault::invalid_stride, request.src_stride);
  if (request.is_empty()) return;
  const uint64_t dst_extent = request.dst_extent(members);
  const uint64_t src_extent = request.src_extent(members);
  rule(!request.dst_is_symmetric() || within(heap, heap_bytes, request.dst, dst_extent),
       Fault::dst_outside_heap, dst_extent);
  rule(!request.src_is_symmetric() || within(heap, heap_bytes, request.src, src_extent),
       Fault::src_outside_heap, src_extent);
  rule(is_aligned(request, request.alignment), Fault::misaligned, request.alignment);
  rule(!overlaps(request, members, shape.rank), Fault::overlap, 0);
}

/// The first rule that arguments break.
struct Verdict {
  abi::Fault fault = abi::Fault::none;
  uint64_t value = 0;

  template <class Value>
  HEDDLE_ANYWHERE void operator()(bool holds, abi::Fault broken, Value shown) {
    if (!holds && fault == abi::Fault::none) *this = {broken, static_cast<uint64_t>(shown)};
  }
};

HEDDLE_ANYWHERE Verdict examine(const Request& request, Team team, const TeamShape& shape, const char* heap,
                                uint64_t heap_bytes) {
  Verdict verdict;
  for_rules(request, team, shape, heap, heap_bytes, verdict);
  return verdict;
}

struct AllHold {
  bool so_far = true;

  template <class Value>
  HEDDLE_ANYWHERE void operator()(bool holds, abi::Fault /*broken*/, Value /*shown*/) {
    so_far = all_of(so_far, holds);
  }
};

HEDDLE_DEVICE bool passes(const Request& request, Team team, const TeamShape& shape, uint64_t heap_bytes) {
  AllHold all;
  for_rules(request, team, shape, state().heap, heap_bytes, all);
  return all.so_far;
}

/// The head of an abi::ChannelState.
struct alignas(8) Progress {
  uint32_t epoch;
  uint32_t since_scrub;
};

/// All that a call reads before its first store. The loads go out together, since after an acquire each takes
/// a round trip to L2.
class Opening {
 public:
  HEDDLE_DEVICE Opening(Team team, const Request& request) {
    require_initialized();
    if (kChecks && HEDDLE_UNLIKELY(!team.has_entry())) return;
    shape_ = instr::load_early(reinterpret_cast<const TeamShape*>(&team.entry()));
    first_channel_ = instr::load_early(reinterpret_cast<const Progress*>(&team.entry().first_channel));
    if (kChecks && request.has_payload()) heap_bytes_ = instr::load_early(&state().live->heap_bytes);
  }

  HEDDLE_DEVICE const TeamShape& shape() const { return shape_; }
  HEDDLE_DEVICE uint64_t heap_bytes() const { return heap_bytes_; }
  /// Of any channel of the team, which exists.
  HEDDLE_DEVICE Progress progress(Team team) const {
    return team.channel() == 0 ? first_channel_
                               : instr::load(reinterpret_cast<const Progress*>(&team.channel_state()));
  }

 private:
  TeamShape shape_{};
  Progress first_channel_{};
  uint64_t heap_bytes_ = 0;
};

HEDDLE_DEVICE void require_valid(const Request& request, abi::Scope scope, Team team,
                                 const Opening& opening) {
  if constexpr (!kChecks) return;
  const Verdict verdict = examine(request, team, opening.shape(), state().heap, opening.heap_bytes());
  if (HEDDLE_UNLIKELY(verdict.fault != abi::Fault::none))
    fail(verdict.fault, request.describe(scope), team.handle(), verdict.value);
}

}  // namespace heddle::detail
