// Kernels that drive a fabric::Session, behind plain pointers so that the tests need no device compiler.
#pragma once

#include <cstdint>
#include <vector>

#include "tests/multimem/operands.hpp"

namespace heddle::test {

inline constexpr uint32_t kTileBytes = 16384;
/// As `Transfer::pe`: every member of `Transfer::team`.
inline constexpr int kEveryMember = -1;

/// Each kernel loads `local` into shared memory, or stores it from there, around its operation.
struct Transfer {
  unsigned char* symmetric;
  unsigned char* local;
  uint32_t bytes;
  int pe = kEveryMember;
  int team = 0;
  uint16_t mask = 0;
  uint64_t* counter = nullptr;
  uint32_t arrivals = 0;
  uint32_t repeats = 1;
};

using SessionKernel = void (*)(Transfer);

/// Which group owns a session and which issues. Groups and issuers split the bytes, 16 at a time.
struct Arrangement {
  const char* name;
  SessionKernel put;
  SessionKernel get;
};
std::vector<Arrangement> arrangements();

struct MaskedPut {
  uint32_t element_bytes;
  SessionKernel kernel;
};
std::vector<MaskedPut> masked_puts();

struct ReduceForm {
  Arithmetic arithmetic;
  uint32_t element_bytes;
  SessionKernel reduce;  ///< each is null where the form does not exist
  SessionKernel masked;
  SessionKernel pull;
};
std::vector<ReduceForm> reduce_forms();
/// Sums of bf16 by pull-reduce, with either accumulation.
SessionKernel pull_bf16_sum(bool wide);
/// A pull-reduce of uint32_t with the functor `3 * a + b`, which shows the order.
SessionKernel pull_with_functor();

/// Makes a counted write of `local` (a put, or a sum of uint32_t) unless `repeats` is 0, waits for
/// `arrivals` such writes on its own counter, and copies what has then arrived to `local`.
SessionKernel counted_write(bool sums);

/// `repeats` operations in one phase: gets, sums of int32_t, or pull-reductions of them.
SessionKernel repeated_get();
SessionKernel repeated_sum();
SessionKernel repeated_pull();

/// Sends `repeats` pieces of `bytes` through one buffer, waiting only for its sources in between.
SessionKernel stream_through_one_buffer();

/// These name their targets by endpoint and offset, and do nothing where there is no such address. The first
/// two move the two halves of the bytes apart, the third makes a counted sum of uint32_t, and the last pulls
/// one.
SessionKernel put_by_address();
SessionKernel get_by_address();
SessionKernel counted_sum_by_address();
SessionKernel pull_by_address();
/// Puts, and after group-wide fences and a signal on `counter` copies what has arrived here to `local`.
SessionKernel put_with_group_fences();

/// Makes `repeats` gets and flushes, twice, and writes both reports to `local`, four bytes for each thread.
SessionKernel get_and_report();

}  // namespace heddle::test
