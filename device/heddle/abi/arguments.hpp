// The rules on a collective's arguments, which the host checks too.
#pragma once

#include <heddle/abi/collectives.hpp>
#include <heddle/abi/helpers.hpp>
#include <heddle/abi/overlap.hpp>
#include <heddle/abi/reports.hpp>

namespace heddle::detail {

/// One side of a collective.
struct Buffer {
  const void* address = nullptr;
  bool is_memory = true;  ///< and no function
  int64_t stride = 1;     ///< alltoalls, in elements
};

/// A collective's arguments, with their types erased.
struct Arguments {
  abi::Kind kind;
  Buffer dst{};
  Buffer src{};
  uint64_t bytes = 0;  ///< of the message or a member's block, saturated; alltoallv: that `dst` holds
  uint32_t element_bytes = 1;
  uint32_t alignment = 1;
  int root = 0;

  HEDDLE_ANYWHERE bool has(abi::CollectiveRow::Trait trait) const { return abi::row_of(kind).has(trait); }
  HEDDLE_ANYWHERE uint64_t dst_extent(int members) const {
    return extent(dst, has(abi::CollectiveRow::kDstPerMember) && kind != abi::Kind::alltoallv ? members : 1);
  }
  HEDDLE_ANYWHERE uint64_t src_extent(int members) const {
    if (kind == abi::Kind::alltoallv) return 1;  // the counts tell, and only the device has those
    return extent(src, has(abi::CollectiveRow::kSrcPerMember) ? members : 1);
  }

 private:
  HEDDLE_ANYWHERE uint64_t extent(const Buffer& buffer, int blocks) const {
    const uint64_t packed = bytes * static_cast<uint32_t>(blocks);
    if (kind != abi::Kind::alltoalls || packed == 0 || buffer.stride < 1) return packed;
    return saturated_bytes(packed - element_bytes, static_cast<uint64_t>(buffer.stride)) + element_bytes;
  }
};

/// Whether two buffers that hold something overlap, other than in the one way that the collective allows.
HEDDLE_ANYWHERE bool overlaps(const Arguments& a, int members, int rank, bool may_be_in_place) {
  const uint64_t dst = number_of(a.dst.address);
  const uint64_t src = number_of(a.src.address);
  if (a.kind == abi::Kind::alltoallv) return false;  // checked once the counts are known
  if (a.kind == abi::Kind::alltoalls) {
    if (a.dst_extent(members) >= kBeyondAnyHeap || a.src_extent(members) >= kBeyondAnyHeap) return false;
    return abi::overlap({dst, static_cast<uint64_t>(a.dst.stride) * a.element_bytes},
                        {src, static_cast<uint64_t>(a.src.stride) * a.element_bytes},
                        a.bytes / a.element_bytes * members, a.element_bytes);
  }
  using abi::InPlace;
  const InPlace allowed = may_be_in_place ? abi::row_of(a.kind).in_place : InPlace::never;
  const uint64_t own_block = a.bytes * static_cast<uint32_t>(rank);
  const uint64_t in_place = allowed == InPlace::src_in_dst
                                ? src - own_block
                                : (allowed == InPlace::dst_in_src ? src + own_block : src);
  return all_of(abi::overlap(dst, a.dst_extent(members), src, a.src_extent(members)),
                allowed == InPlace::never || dst != in_place);
}

/// The first rule that arguments break.
struct Verdict {
  abi::Fault fault = abi::Fault::none;
  uint64_t value = 0;
  bool passes = true;

  /// Nothing branches, since each branch would add to a small call's latency.
  template <class Value>
  HEDDLE_ANYWHERE void require(bool holds, abi::Fault broken, Value shown) {
    if (all_of(!holds, passes)) fault = broken, value = static_cast<uint64_t>(shown);
    passes = all_of(passes, holds);
  }
};

/// Whether a buffer is in the heap matters only if `algorithm` shares it.
HEDDLE_ANYWHERE Verdict examine(const Arguments& a, abi::Algorithm algorithm, int members, int rank,
                                bool dst_in_heap, bool src_in_heap) {
  using abi::Fault;
  using Row = abi::CollectiveRow;
  Verdict verdict;
  verdict.require(!a.has(Row::kRooted) || static_cast<uint32_t>(a.root) < static_cast<uint32_t>(members),
                  Fault::pe_out_of_range, members);
  verdict.require(a.dst.stride >= 1, Fault::invalid_stride, a.dst.stride);
  verdict.require(a.src.stride >= 1, Fault::invalid_stride, a.src.stride);
  if (a.bytes == 0 || (a.kind == abi::Kind::alltoalls && !verdict.passes)) return verdict;

  // Of a rooted collective, only the root has the one side.
  const bool bystander = a.has(Row::kRooted) && rank != a.root;
  const bool has_dst = a.dst.is_memory && !(bystander && a.has(Row::kReduces));
  const bool has_src = a.src.is_memory && !(bystander && !a.has(Row::kReduces));
  const uint64_t dst_extent = a.dst_extent(members);
  const uint64_t src_extent = a.src_extent(members);
  verdict.require(abi::shares_dst(a.kind, algorithm) ? dst_in_heap : !has_dst || a.dst.address != nullptr,
                  Fault::dst_outside_heap, dst_extent);
  verdict.require(abi::shares_src(a.kind, algorithm)
                      ? src_in_heap
                      : !has_src || a.src.address != nullptr || a.kind == abi::Kind::alltoallv,
                  Fault::src_outside_heap, src_extent);
  verdict.require(((number_of(a.dst.address) | number_of(a.src.address)) & (a.alignment - 1)) == 0,
                  Fault::misaligned, a.alignment);
  const bool may_be_in_place =
      algorithm != abi::Algorithm::pull || (a.kind != abi::Kind::reduce && a.kind != abi::Kind::fcollect);
  verdict.require(!all_of(has_dst, has_src, overlaps(a, members, rank, may_be_in_place)), Fault::overlap, 0);
  return verdict;
}

}  // namespace heddle::detail
