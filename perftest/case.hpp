// One row of a sweep, what was measured for it, and the names of its parts.
#pragma once

#include <array>
#include <heddle/abi/types.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "perftest/kernels/work.hpp"

namespace heddle::perftest {

enum class Scope : uint8_t { thread, warp, block, grid, stream, graph };

// Each is indexed by its enum.
inline constexpr std::array<std::string_view, 16> kOperationNames{
    "sync",     "barrier", "alltoall",      "broadcast",  "fcollect",     "reduce", "reducescatter",
    "put",      "get",     "put_bandwidth", "put_signal", "message_rate", "atomic", "all_reduce_norm",
    "dispatch", "combine"};
inline constexpr std::array<std::string_view, 6> kScopeNames{"thread", "warp",   "block",
                                                             "grid",   "stream", "graph"};
inline constexpr std::array<std::string_view, 8> kOperatorNames{"-",   "sum", "prod", "min",
                                                                "max", "and", "or",   "xor"};
inline constexpr std::array<std::string_view, 5> kRouteNames{"peer", "multimem", "fabric", "bulk", "network"};
inline constexpr std::array<std::string_view, 8> kAlgorithmNames{"flags", "one_shot", "two_shot", "direct",
                                                                 "pull",  "values",   "scratch",  "other"};

static_assert(kAlgorithmNames.size() == static_cast<size_t>(abi::Algorithm::other) + 1);

/// The types that a row can have are those before this.
inline constexpr size_t kTypeCount = static_cast<size_t>(abi::Type::other);

/// As the options and the output spell it.
constexpr std::string_view name(abi::Type type) {
  const std::string_view full = abi::row_of(type).name;
  return type == abi::Type::bytes ? "-" : full.substr(full.starts_with("fp8_") ? 4 : 0);
}
constexpr std::string_view name(Operation value) { return kOperationNames[static_cast<size_t>(value)]; }
constexpr std::string_view name(Scope value) { return kScopeNames[static_cast<size_t>(value)]; }
constexpr std::string_view name(abi::Operator value) { return kOperatorNames[static_cast<size_t>(value)]; }
constexpr std::string_view name(abi::Route value) { return kRouteNames[static_cast<size_t>(value)]; }
constexpr std::string_view name(abi::Algorithm value) { return kAlgorithmNames[static_cast<size_t>(value)]; }

constexpr bool is_collective(Operation operation) { return operation <= Operation::reducescatter; }
constexpr bool is_fused(Operation operation) {
  return operation >= Operation::all_reduce_norm && operation <= Operation::combine;
}
constexpr bool moves_words(Operation operation) {
  return operation == Operation::message_rate || operation == Operation::atomic;
}
constexpr bool has_payload(Operation operation) {
  return operation > Operation::barrier && operation != Operation::flag_round_trip;
}
constexpr bool is_reduction(Operation operation) {
  return operation == Operation::reduce || operation == Operation::reducescatter;
}
/// Whether a buffer of the call holds `count` elements for each PE.
constexpr bool has_block_per_pe(Operation operation) {
  return operation == Operation::alltoall || operation == Operation::fcollect ||
         operation == Operation::reducescatter;
}
constexpr bool on_stream(Scope scope) { return scope >= Scope::stream; }

struct Case {
  Operation operation = Operation::sync;
  Scope scope = Scope::block;
  abi::Type type = abi::Type::bytes;
  abi::Operator op = abi::Operator::none;
  size_t count = 0;  ///< as passed to the call; of a fused one, the elements of all tokens
  int hidden = 0;    ///< and of each

  [[nodiscard]] size_t bytes() const { return count * static_cast<size_t>(abi::row_of(type).bytes); }
  /// Of the larger buffer.
  [[nodiscard]] size_t total_bytes(int pes) const {
    return bytes() * (has_block_per_pe(operation) ? static_cast<size_t>(pes) : 1);
  }
  /// What must cross one PE's link in one direction, unless a switch reduces or copies.
  [[nodiscard]] double bus_bytes(int pes) const {
    const double others = (pes - 1.0) / pes;
    const double factor = operation == Operation::reduce || operation == Operation::all_reduce_norm
                              ? 2 * others
                          : has_block_per_pe(operation) ? others
                                                        : 1;
    return factor * static_cast<double>(total_bytes(pes));
  }
  bool operator==(const Case&) const = default;
};

/// Times are microseconds a call, each that of the PE where it is highest.
struct Result {
  Case row;
  abi::Route route = abi::Route::peer;
  std::optional<abi::Algorithm> algorithm;  ///< collectives only
  int calls = 0;
  double mean = 0;
  double median = 0;
  double p99 = 0;
  double limit = 0;    ///< what the machine's flag latency and copy bandwidth add up to; 0 if unknown
  uint64_t wrong = 0;  ///< elements, on the PE that has most
};

}  // namespace heddle::perftest
