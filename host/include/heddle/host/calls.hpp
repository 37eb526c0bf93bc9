// The arguments of the host's communication, and the untyped calls behind the members of heddle::host::Team.
#pragma once

#include <cstddef>
#include <heddle/abi/call.hpp>
#include <heddle/abi/experts.hpp>
#include <heddle/abi/norm_rows.hpp>
#include <heddle/abi/splits.hpp>

struct CUstream_st;

#pragma GCC visibility push(default)
namespace heddle::host {

/// How a reduction combines. Narrow floats are combined in fp32 and rounded once, and integers wrap.
struct Reduction {
  abi::Operator op = abi::Operator::sum;
  double factor = 1;

  static constexpr Reduction sum() { return {abi::Operator::sum}; }
  static constexpr Reduction prod() { return {abi::Operator::prod}; }
  static constexpr Reduction min() { return {abi::Operator::min}; }
  static constexpr Reduction max() { return {abi::Operator::max}; }
  /// This and the next two take integers.
  static constexpr Reduction bit_and() { return {abi::Operator::bit_and}; }
  static constexpr Reduction bit_or() { return {abi::Operator::bit_or}; }
  static constexpr Reduction bit_xor() { return {abi::Operator::bit_xor}; }
  /// The sum divided by the team's size: before rounding for floats, and toward zero for integers.
  static constexpr Reduction average() { return {abi::Operator::average}; }
  /// The sum of floats that each member has multiplied by a `factor` of its own, and rounded.
  static constexpr Reduction premultiplied_sum(double factor) {
    return {abi::Operator::premultiplied_sum, factor};
  }
};

/// The stream of a collective, and its place in the team. A bare cudaStream_t will do.
///
/// A call takes the team's `channel`, and up to `max_blocks` blocks; all members give the same. Calls on a
/// team are carried out one after the other unless their ranges, from `channel` to `channel + max_blocks`,
/// lie apart.
struct OnStream {
  static constexpr int kChannels = 128;

  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr OnStream(CUstream_st* stream, int channel = 0, int max_blocks = kChannels)
      : stream(stream), channel(channel), max_blocks(max_blocks) {}

  CUstream_st* stream;
  int channel;
  int max_blocks;
};

/// Each checks its arguments, throwing heddle::host::Exception in the given name, and enqueues its work.
namespace calls {

struct Collective {
  abi::Kind kind = abi::Kind::none;
  int team = 0;
  void* dst = nullptr;
  const void* src = nullptr;
  size_t count = 0;  ///< alltoallv: the capacity of `dst`
  abi::Type type = abi::Type::bytes;
  size_t element_bytes = 1;
  Reduction reduction{abi::Operator::none};
  int root = 0;
  ptrdiff_t dst_stride = 1;  ///< alltoalls
  ptrdiff_t src_stride = 1;
  Splits<void> splits{};  ///< alltoallv: arrays of integers of `split_bytes`, 4 or 8
  size_t split_bytes = 0;
};
void collective(const char* name, const Collective& call, const OnStream& on);

void all_reduce_norm(const char* name, int team, abi::Type type, const NormRows<uint16_t>& rows,
                     const OnStream& on);

/// One or both halves of a dispatch or a combine.
struct ExpertStep {
  abi::Kind kind = abi::Kind::dispatch;
  bool sends = false;
  bool receives = false;
  RoutedTokens tokens{};  ///< this and the next: of a dispatch
  ExpertInput input{};
  const __nv_bfloat16* results = nullptr;  ///< this and the next two: of a combine
  __nv_bfloat16* out = nullptr;
  const float* weights = nullptr;
};
void experts(const char* name, const ExpertView& view, const ExpertStep& step, CUstream_st* stream);

/// One side of a matched transfer.
struct Message {
  void* data = nullptr;
  size_t count = 0;
  size_t element_bytes = 1;
  int rank = 0;
};
/// Either side may be null.
void exchange(const char* name, int team, const Message* sent, const Message* received, CUstream_st* stream);

struct Signal {
  uint64_t* address = nullptr;
  uint64_t value = 0;
  bool adds = false;
};
struct Copy {
  abi::Kind kind = abi::Kind::put;  ///< put, get or put_signal
  void* dst = nullptr;
  const void* src = nullptr;
  size_t count = 0;
  size_t element_bytes = 1;
  int rank = 0;
  Signal signal{};
};
void copy(const char* name, int team, const Copy& call, CUstream_st* stream);
void wait_at_least(const char* name, const uint64_t* signal, uint64_t value, CUstream_st* stream);
void quiet(const char* name, CUstream_st* stream);

}  // namespace calls
}  // namespace heddle::host
#pragma GCC visibility pop
