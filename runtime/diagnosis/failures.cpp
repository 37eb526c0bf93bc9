#include "runtime/diagnosis/failures.hpp"

#include <fmt/core.h>

#include <heddle/abi/collectives.hpp>
#include <heddle/abi/experts.hpp>
#include <heddle/abi/helpers.hpp>
#include <heddle/abi/norm_rows.hpp>

#include "runtime/diagnosis/calls.hpp"

namespace heddle::runtime::diagnosis {
namespace {

using abi::Fault;
using abi::Kind;

std::string outside_heap(const char* role, uint64_t address, uint64_t bytes, const abi::State& state) {
  if (address == 0)
    return fmt::format("the {} 0x0 is a null pointer. Check that its allocation succeeded.", role);
  const auto heap = reinterpret_cast<uintptr_t>(state.heap);
  if (address < heap || address >= reinterpret_cast<uintptr_t>(state.local) + state.span) {
    return fmt::format(
        "the {} {:#x} is outside the symmetric heap, which starts at {:#x}. Pass this PE's own pointer to "
        "memory from nvshmem_malloc.",
        role, address, heap);
  }
  return fmt::format(
      "the {} {:#x} (heap offset {}) with {} bytes runs past the end of the symmetric heap. Check the count, "
      "or allocate more.",
      role, address, address - heap, bytes >= detail::kBeyondAnyHeap ? "over 2^52" : std::to_string(bytes));
}

const char* allowed_overlap(const abi::Call& call) {
  if ((call.kind == Kind::reduce || call.kind == Kind::fcollect) && call.algorithm == abi::Algorithm::pull)
    return "Use separate buffers, or an algorithm other than heddle::Pull.";
  switch (abi::row_of(call.kind).in_place) {
    case abi::InPlace::same_address:
      return "Use separate buffers, or the same address for both.";
    case abi::InPlace::src_in_dst:
      return "Use separate buffers, or make the source this PE's own block of the destination.";
    case abi::InPlace::dst_in_src:
      return "Use separate buffers, or make the destination this PE's own block of the source.";
    default:
      return "Use separate buffers.";
  }
}

const char* destination_role(Kind kind) {
  if (kind == Kind::wait || kind == Kind::atomic) return "variable";
  if (kind == Kind::signal) return "signal";
  if (kind == Kind::dispatch || kind == Kind::combine) return "first row at";
  return kind == Kind::query ? "address" : "destination";
}

std::string misaligned(const abi::Call& call, uint64_t alignment) {
  const bool source = alignment != 0 && call.dst % alignment == 0 && call.src % alignment != 0;
  const uint64_t address = source ? call.src : call.dst;
  if (alignment != 0 && address % alignment == 0) {
    return fmt::format("the size is not a multiple of {} bytes. Pad the transfer.", alignment);
  }
  return fmt::format("the {} {:#x} is not aligned to {} bytes. Check the pointer's offset and type.",
                     source ? "source" : destination_role(call.kind), address, alignment);
}

const char* next_turn(abi::ExpertPhase phase) {
  switch (phase) {
    case abi::ExpertPhase::dispatching:
      return "tokens have been sent, and must be received next";
    case abi::ExpertPhase::dispatched:
      return "tokens have been received, and results or new tokens must be sent next";
    case abi::ExpertPhase::combining:
      return "results have been sent, and must be received next";
    default:
      return "tokens must be sent next";
  }
}

}  // namespace

std::string explain(const abi::FailureReport& report, const abi::State& state) {
  const abi::Call& call = report.call;
  const auto value = static_cast<int64_t>(report.value);
  switch (report.fault) {
    case Fault::invalid_team:
      return fmt::format(
          "{} is not a team of this PE: it was destroyed or never made, or this PE is no member. A split "
          "gives NVSHMEM_TEAM_INVALID to the PEs that it leaves out, and they must skip the call.",
          name_team(report.team));
    case Fault::invalid_channel:
      return fmt::format("channel {} does not exist. Use a channel from 0 to {}.", value, abi::kChannels - 1);
    case Fault::pe_out_of_range:
      return is_collective(call.kind)
                 ? fmt::format("{} {} is out of range. Pass a rank in the team, from 0 to {}.",
                               call.kind == Kind::round ? "member" : "root", call.pe, value - 1)
                 : fmt::format("PE {} is out of range. Pass a PE from 0 to {}.", call.pe, value - 1);
    case Fault::dst_outside_heap:
      return outside_heap(destination_role(call.kind), call.dst, report.value, state);
    case Fault::src_outside_heap:
      return outside_heap("source", call.src, report.value, state);
    case Fault::invalid_stride:
      return fmt::format("the stride {} is below 1. Pass strides in elements, from 1 up.", value);
    case Fault::overlap:
      return fmt::format("the destination {:#x} and the source {:#x} overlap. {}", call.dst, call.src,
                         allowed_overlap(call));
    case Fault::misaligned:
      return misaligned(call, report.value);
    case Fault::invalid_operator:
      return call.kind == Kind::wait
                 ? fmt::format("{} is not a comparison. Pass one of NVSHMEM_CMP_EQ, NE, GT, GE, LT and LE.",
                               value)
                 : fmt::format("{} is not a signal operator. Pass NVSHMEM_SIGNAL_SET or NVSHMEM_SIGNAL_ADD.",
                               value);
    case Fault::needs_staging:
      return "the members reach each other only through fabric endpoints, which need shared memory. Compile "
             "with -DHEDDLE_STAGING_BYTES=16384, or pass a heddle::Staging buffer.";
    case Fault::staging_too_small:
      return fmt::format(
          "the staging buffer is too small. Give this group at least {} bytes, through HEDDLE_STAGING_BYTES "
          "or heddle::Staging.",
          value);
    case Fault::unreachable:
      if (call.kind == Kind::query) {
        return "not every member's heap is mapped here, so plain pointers cannot reach the team. Use a "
               "collective, put and get, or a team within NVSHMEM_TEAM_SHARED.";
      }
      return fmt::format(
          "no route of this call reaches {}. Run heddle-info to see which routes this machine has, and check "
          "HEDDLE_MAP_PEERS and HEDDLE_DOMAINS.{}",
          report.team >= 0 ? "every member" : fmt::format("PE {}", call.pe),
          report.team >= 0
              ? ""
              : " A PE with only an endpoint takes NVSHMEM's names after nvshmemx_give_smem, but no "
                "strided call. Atomics that fetch or add floats need CUDA 13.5 there, and 4 or 8 bytes.");
    case Fault::no_endpoint:
      return "the target is in no endpoint, or this job has none. Test the result of fabric::address_of, and "
             "fall back to fabric::on or across; heddle-info says why endpoints are missing.";
    case Fault::fabric_error:
      return fmt::format(
          "the fabric reported error code {}, and the data may have arrived only in part. Check the NVLink "
          "fabric and the IMEX daemon; HEDDLE_ROUTE=peer avoids endpoints.",
          value);
    case Fault::count_overflow:
      return fmt::format(
          "the block from team rank {} would end at element {}, and the destination holds {}. Pass a larger "
          "destination, or send less.",
          call.pe, value, call.count);
    case Fault::not_shared:
      return fmt::format(
          "{:#x} is not in this block's shared memory. Stage the data in a __shared__ buffer that "
          "holds all of it.",
          report.value);
    case Fault::no_fabric_code:
      return "only fabric instructions can serve this call, and the kernel was built without them. Compile "
             "it with CUDA 13.3 or newer and -arch=sm_100.";
    case Fault::route_left_out:
      return fmt::format(
          "this needs the {0} route, which the call's routes leave out. Add heddle::route::{0} to them, or "
          "to HEDDLE_FILE_ROUTES.",
          name_of(static_cast<abi::Route>(value)));
    case Fault::needs_mapping:
      return "OneShot, TwoShot, Pull and rounds need members that map each other's heaps, and this team's do "
             "not. Functions as sides and values in registers need that or the network route. Name no "
             "algorithm and keep all routes, or use a team within NVSHMEM_TEAM_SHARED.";
    case Fault::channel_in_use:
      if (call.scope == abi::Scope::stream) {
        return "two calls overlap on this team: a graph, a kernel or another host thread of this PE is using "
               "its channel. Launch them one after the other, or give each its own team.";
      }
      return fmt::format(
          "two calls overlap on channel {} of this team: another thread, warp, block or stream of this PE is "
          "using it. Make the calls one after the other, or give each its own channel with Team::on_channel, "
          "or its own team.",
          value);
    case Fault::channel_abandoned:
      return fmt::format(
          "channel {} of this team was closed after an arrive that no wait completed, so the members are out "
          "of step on it. Use another channel, or make the team again.",
          value);
    case Fault::round_order:
      return value != 0
                 ? "the channel's last round has not ended. After arrive, call wait; let a Round go out of "
                   "scope before the next call on its channel."
                 : "wait was called with no arrive before it. Call them in turn.";
    case Fault::mailbox_too_small:
      return fmt::format(
          "the value would end at line {} of the mailbox, and this channel holds {} from each member. Send "
          "less in a round, or ask for more mailbox when making the team. Its first {} channels hold the "
          "most.",
          value, call.count, abi::kWideChannels);
    case Fault::sent_other_size:
      return fmt::format(
          "PE {} sends {} bytes. Sends and receives between two PEs pair in order, and must be of one size.",
          call.pe, value);
    case Fault::sent_on_other_team:
      return fmt::format(
          "it is on {}, and PE {} sends on {}. Sends and receives between two PEs pair in order, whatever "
          "their teams.",
          name_team(report.team), call.pe, name_team(static_cast<int>(value)));
    case Fault::pair_in_use:
      return "another such call with that PE is running. Launch graphs that hold them one after the other.";
    case Fault::short_warp:
      return fmt::format("the block has {} threads. Give it a multiple of 32.", value);
    case Fault::invalid_tokens:
      return fmt::format("it has {} tokens. Pass from 0 to max_tokens, which is {}.", value, call.count);
    case Fault::invalid_token:
      return fmt::format("token {} is not among the {} that there are.", value, call.pe);
    case Fault::invalid_hidden:
      return fmt::format("hidden is {}. Pass from 1 to {}.", value, kMostHidden);
    case Fault::missing_buffer:
      return call.kind == Kind::reduce
                 ? "a buffer is null. Pass in and weight, and out or both quantized and scales."
                 : "a buffer is null. Only offsets may be, and scales without fp8.";
    case Fault::invalid_expert:
      return fmt::format("token {} names expert {}. Pass one from 0 to {}, or a negative one to drop it.",
                         call.pe, value, call.count - 1);
    case Fault::repeated_expert:
      return fmt::format("this PE names expert {} more than max_tokens times. Let no token name it twice.",
                         value);
    case Fault::over_capacity:
      return fmt::format(
          "this PE's experts get {} rows, and its capacity is {}. Nothing was written. Raise the capacity, "
          "or drop tokens.",
          value, call.count);
    case Fault::out_of_turn:
      return fmt::format("it comes out of turn: {}.", next_turn(static_cast<abi::ExpertPhase>(value)));
    case Fault::other_turn:
      return fmt::format("PE {} is in a {}. Make the same calls on all members.", call.pe,
                         call.kind == Kind::dispatch ? "combine" : "dispatch");
    case Fault::none:
    case Fault::global_exit:
      break;
  }
  return fmt::format("it failed with the unknown fault {}. Build the program against this Heddle's headers.",
                     static_cast<uint32_t>(report.fault));
}

Verdict explain_failure(const abi::FailureReport& report, const abi::State& state) {
  if (report.fault == Fault::global_exit) {
    const auto status = static_cast<int>(report.value);
    return {status, fmt::format("a kernel called nvshmem_global_exit({}).", status)};
  }
  return {1, fmt::format("in a kernel, {}: {}", name_call(report.call, report.team), explain(report, state))};
}

}  // namespace heddle::runtime::diagnosis
