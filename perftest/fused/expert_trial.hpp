// The operands of a dispatch and its combine on one member, and what the host expects of them.
#pragma once

#include <heddle/abi/experts.hpp>

#include "perftest/fused/host_data.hpp"

namespace heddle::perftest {

enum class Routing : uint8_t {
  even,
  skewed,  ///< every token names the last experts, and the others stay empty
  sparse,  ///< half of the choices are dropped, and every third token whole
};

struct ExpertCase {
  ExpertShape shape{};
  std::vector<int> tokens{};  ///< of each member
  Routing routing = Routing::even;
  uint64_t salt = 0;

  /// Negative if that choice is dropped.
  [[nodiscard]] int expert_of(int member, int token, int k) const;
  /// The most that any member receives.
  [[nodiscard]] int most_rows() const;
};

class ExpertTrial {
 public:
  ExpertTrial(ExpertCase given, int rank);

  [[nodiscard]] RoutedTokens tokens() const { return {tokens_.data(), experts_.data(), case_.tokens[rank_]}; }
  [[nodiscard]] ExpertInput input() const {
    return {rows_.data(), scales_.data(), counts_.data(), offsets_.data()};
  }
  /// What the experts make of the rows that a right dispatch brings.
  [[nodiscard]] const __nv_bfloat16* results() const { return results_.data(); }
  [[nodiscard]] size_t result_bytes() const {
    return arrivals_.size() * case_.shape.hidden * sizeof(__nv_bfloat16);
  }
  [[nodiscard]] const float* weights() const { return weights_.data(); }
  [[nodiscard]] __nv_bfloat16* out() const { return out_.data(); }

  /// Other data and other routes in the same arrays, as for the replay of a graph.
  void redraw(uint64_t salt, Routing routing);

  [[nodiscard]] uint64_t count_wrong_dispatched() const;
  [[nodiscard]] uint64_t count_wrong_combined() const;
  [[nodiscard]] bool is_input_untouched() const;

 private:
  struct Arrival {
    int expert;  ///< among this member's
    int sender;
    int token;
    int k;
  };

  [[nodiscard]] size_t payload_bytes() const;
  [[nodiscard]] float element_of(int member, int token, int column) const;
  [[nodiscard]] float result_of(int member, int token, int k, int column) const;
  [[nodiscard]] float weight_of(int token, int k) const;
  [[nodiscard]] uint64_t count_wrong_fp8(const Arrival& arrival, const char* row, const float* scales) const;

  ExpertCase case_;
  int rank_;
  std::vector<Arrival> arrivals_;  ///< in their packed order
  GuardedArray<__nv_bfloat16> tokens_;
  GuardedArray<int> experts_;
  GuardedArray<float> weights_;
  GuardedArray<char> rows_;
  GuardedArray<float> scales_;
  GuardedArray<int> counts_;
  GuardedArray<int> offsets_;
  GuardedArray<__nv_bfloat16> results_;
  GuardedArray<__nv_bfloat16> out_;
};

}  // namespace heddle::perftest
