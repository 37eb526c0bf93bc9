// What kernels and the host share of an exchange of tokens between experts. fused/experts.cuh has the
// protocol.
#pragma once

#include <heddle/abi/type_of.hpp>

namespace heddle {

/// The same on all members. Member m holds the experts from `m * experts_per_member` on.
struct ExpertShape {
  static constexpr int kMostExperts = 1024;  ///< of all members together
  static constexpr int kMostTopK = 32;
  static constexpr int kScaledElements = 128;  ///< so many share a scale

  int hidden;  ///< elements of a token: a multiple of 8, and of 128 with `fp8`
  int top_k;   ///< experts that each token names
  int experts_per_member;
  int max_tokens;  ///< that a member dispatches at once
  int capacity;    ///< rows that a member can receive, for all its experts together
  bool fp8;        ///< tokens travel and arrive as e4m3 with scales, and else as bf16
};

/// What a member dispatches. Rows here and below are aligned to 16 bytes.
struct RoutedTokens {
  const __nv_bfloat16* rows;
  const int* experts;  ///< `top_k` for each token; a negative one drops that choice
  int count;
};

/// Where a dispatch arrives. Rows are packed by expert, then by sender, then in the order of the sender's
/// tokens.
struct ExpertInput {
  void* rows;     ///< `capacity` rows of bf16 or e4m3
  float* scales;  ///< with fp8, `hidden / 128` for each row, by which its elements are to be multiplied
  int* counts;    ///< the rows of each of this member's experts
  int* offsets = nullptr;  ///< if not null, where those start, and then their total
};

namespace abi {

enum class ExpertPhase : uint32_t { idle, dispatching, dispatched, combining };

/// What one kernel leaves for the next.
struct ExpertProgress {
  uint64_t sends;  ///< dispatches and combines
  uint32_t dispatches;
  ExpertPhase phase;
  int32_t tokens;  ///< of the last dispatch
  int32_t rows;    ///< that it brought
};

struct ExpertState {
  ExpertProgress progress;
  uint32_t blocks_opened;
  uint32_t blocks_sent;
};

/// How this PE deals with one member.
struct ExpertLink {
  int32_t pe;
  int32_t gateway;     ///< the PE in its domain that takes this PE's tokens; negative if this PE maps it
  char* mirror;        ///< symmetric: where the gateway keeps those
  const char* outbox;  ///< where this PE reads the member's tokens
  const __nv_bfloat16* results;  ///< and its results, or null if it sends them
};

}  // namespace abi

/// A heddle::host::ExpertExchange, as kernels take it. Only `shape` and `results` are for the program.
struct ExpertView {
  ExpertShape shape;
  __nv_bfloat16* results;  ///< `capacity` rows. Experts that write theirs here spare the combine a copy

  int team;
  int members;
  int rank;
  bool spans_domains;
  uint32_t row_bytes;  ///< in an outbox, scales included
  abi::ExpertState* state;
  const abi::ExpertLink* links;
  uint64_t* signals;        ///< [2][member]
  char* outbox;             ///< [2][token]
  int* lists;               ///< [2][own expert][sender][1 + max_tokens]: how many choices, and which
  int* chosen;              ///< [choice]: its expert
  int* places;              ///< [choice]: its row at that expert's member
  int* origins;             ///< [row][2]: its sender and choice. This and the next only across domains
  __nv_bfloat16* returned;  ///< [choice]
};

}  // namespace heddle
