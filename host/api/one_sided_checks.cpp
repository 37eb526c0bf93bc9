#include "host/api/one_sided_checks.hpp"

#include <fmt/core.h>

#include <heddle/nvshmem/constants.h>
#include <heddle/abi/helpers.hpp>
#include <heddle/abi/overlap.hpp>

#include "base/error.hpp"
#include "host/api/boundary.hpp"
#include "host/kernels/reach.hpp"
#include "runtime/diagnosis/failures.hpp"

namespace heddle::host {
namespace {

[[noreturn]] void refuse(const std::string& message) { throw Error(Status::invalid_value, message); }

uintptr_t number(const void* address) { return reinterpret_cast<uintptr_t>(address); }

/// In the words that a kernel's failure would get.
[[noreturn]] void refuse(const runtime::Session& session, abi::Fault fault, abi::Kind kind, int64_t value,
                         const void* dst = nullptr, const void* src = nullptr) {
  abi::FailureReport report{fault, -1, static_cast<uint64_t>(value), {}};
  report.call.kind = kind;
  report.call.dst = number(dst);
  report.call.src = number(src);
  refuse(runtime::diagnosis::explain(report, session.state()));
}

/// A call on the caller's own PE takes any memory that a kernel reaches, as a program for one GPU may pass.
bool is_private(const runtime::Session& session, const void* address, int pe) {
  return pe == session.state().my_pe && address != nullptr && !session.in_heap(address, 1) &&
         kernels_reach(session, address);
}

void check_remote_range(const runtime::Session& session, const char* argument, const void* address,
                        size_t count, size_t width, int pe) {
  if (count >= detail::kBeyondAnyHeap / width || !is_private(session, address, pe))
    session.check_heap_range(argument, address, count, width);
}

void check_words(const runtime::Session& session, abi::Kind kind, const void* address, size_t count,
                 size_t width, int pe) {
  check_remote_range(session, kind == abi::Kind::signal ? "sig_addr" : "the variable", address, count, width,
                     pe);
  if (number(address) % width != 0)
    refuse(session, abi::Fault::misaligned, kind, static_cast<int64_t>(width), address);
}

void check_strided_range(const runtime::Session& session, const char* argument, const void* first,
                         ptrdiff_t stride, const Transfer& transfer) {
  ptrdiff_t to_last = 0;
  if (__builtin_mul_overflow(transfer.count - 1, stride, &to_last) ||
      __builtin_mul_overflow(to_last, transfer.width, &to_last)) {
    refuse(fmt::format("{} elements at stride {} do not fit in memory. Check the count and the stride of {}.",
                       transfer.count, stride, argument));
  }
  if (is_private(session, first, transfer.pe)) return;
  session.check_heap_range(argument, first, 1, transfer.width);
  session.check_heap_range(fmt::format("the last element of {}", argument).c_str(),
                           reinterpret_cast<const void*>(number(first) + to_last), 1, transfer.width);
}

void check_overlap(const runtime::Session& session, const Transfer& transfer) {
  const uintptr_t dst = number(transfer.dst);
  const uintptr_t src = number(transfer.src);
  const size_t bytes = transfer.count * transfer.width;
  if (dst != src && bytes != 0 && abi::overlap(dst, bytes, src, bytes)) {
    refuse(session, abi::Fault::overlap, transfer.kind, 0, transfer.dst, transfer.src);
  }
}

}  // namespace

void check(const runtime::Session& session, const Transfer& transfer) {
  session.check_pe(transfer.pe);
  if (transfer.kind == abi::Kind::put_signal) {
    check_words(session, abi::Kind::signal, transfer.signal, 1, sizeof(uint64_t), transfer.pe);
    if (transfer.signal_op != NVSHMEM_SIGNAL_SET && transfer.signal_op != NVSHMEM_SIGNAL_ADD) {
      refuse(session, abi::Fault::invalid_operator, abi::Kind::signal, transfer.signal_op);
    }
  }
  if (transfer.count == 0) return;

  const bool is_get = transfer.kind == abi::Kind::get;
  const char* const remote_name = is_get ? "source" : "dest";
  const void* const remote = is_get ? transfer.src : transfer.dst;
  if ((is_get ? transfer.dst : transfer.src) == nullptr) {
    refuse(
        fmt::format("{} is null. Pass a buffer of {} elements.", is_get ? "dest" : "source", transfer.count));
  }
  if (transfer.dst_stride != 1 || transfer.src_stride != 1) {
    check_strided_range(session, remote_name, remote, is_get ? transfer.src_stride : transfer.dst_stride,
                        transfer);
    return;
  }
  check_remote_range(session, remote_name, remote, transfer.count, transfer.width, transfer.pe);
  if (transfer.pe == session.state().my_pe) check_overlap(session, transfer);
}

void check(const runtime::Session& session, const WordCall& call) {
  session.check_pe(call.pe);
  check_words(session, abi::Kind::atomic, call.address, 1, call.width, call.pe);
}

void check(const runtime::Session& session, const WaitCall& call) {
  check_words(session, abi::Kind::wait, call.variables, call.count, call.width, session.state().my_pe);
  if (call.compare < NVSHMEM_CMP_EQ || call.compare > NVSHMEM_CMP_GE) {
    refuse(session, abi::Fault::invalid_operator, abi::Kind::wait, call.compare);
  }
  check_reachable(session, "status", call.status);
  check_reachable(session, "the vector of values", call.wanted_each);
}

}  // namespace heddle::host
