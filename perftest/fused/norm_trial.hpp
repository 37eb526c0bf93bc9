// The operands of an all-reduce with a norm on one member, and what the host expects of it.
#pragma once

#include <algorithm>
#include <bit>
#include <heddle/abi/norm_rows.hpp>

#include "perftest/fused/host_data.hpp"

namespace heddle::perftest {

struct NormCase {
  int tokens = 1;
  int hidden = 1;
  bool has_residual = true;
  bool has_out = true;
  bool quantizes = false;
  bool in_place = false;
  int offset = 0;  ///< elements by which the arrays are misaligned
  uint64_t salt = 0;
};

/// A token's data depends on its number and the salt, and not on how many tokens there are.
template <class T>
class NormTrial {
 public:
  static constexpr float kEpsilon = 1e-5F;

  NormTrial(const NormCase& given, int rank, int members)
      : case_(given),
        members_(members),
        count_(static_cast<size_t>(given.tokens) * given.hidden),
        in_(count_, given.hidden % 2 == 0 ? 2 * given.offset : given.offset),
        residual_(count_, given.offset),
        weight_(given.hidden, given.offset),
        out_(count_, given.offset),
        quantized_(count_, given.offset),
        scales_(given.tokens) {
    in_.write(filled(rank, count_));
    residual_.write(filled(kResidual, count_));
    weight_.write(filled(kWeight, given.hidden));
    check(cudaStreamSynchronize(nullptr), "uploading");
  }

  [[nodiscard]] NormRows<T> rows() const {
    return {in_.data(),
            case_.has_residual ? residual_.data() : nullptr,
            weight_.data(),
            case_.has_out ? out().data() : nullptr,
            case_.tokens,
            case_.hidden,
            kEpsilon,
            case_.quantizes ? quantized_.data() : nullptr,
            case_.quantizes ? scales_.data() : nullptr};
  }

  /// Wrong elements after so many calls, among every `step`-th token. The residual must be exact.
  [[nodiscard]] uint64_t count_wrong(int calls, int step = 1) const {
    const Seen seen{residual_.read(count_), out().read(count_), quantized_.read(count_),
                    scales_.read(case_.tokens)};
    const bool guarded = residual_.is_untouched_from(count_) &&
                         out().is_untouched_from(case_.has_out || case_.in_place ? count_ : 0) &&
                         quantized_.is_untouched_from(case_.quantizes ? count_ : 0) &&
                         scales_.is_untouched_from(case_.quantizes ? case_.tokens : 0);
    uint64_t wrong = guarded ? 0 : 1;
    for (int token = case_.tokens - 1; token >= 0; token -= step) wrong += count_wrong_in(seen, token, calls);
    return wrong;
  }

  /// Of `out`, for the first tokens.
  [[nodiscard]] std::vector<uint16_t> bits(int tokens) const {
    std::vector<uint16_t> all;
    for (const T value : out().read(static_cast<size_t>(tokens) * case_.hidden))
      all.push_back(bits_of(value));
    return all;
  }

 private:
  static constexpr int kResidual = -1;
  static constexpr int kWeight = -2;

  struct Seen {
    std::vector<T> residual;
    std::vector<T> out;
    std::vector<__nv_fp8_e4m3> quantized;
    std::vector<float> scales;
  };

  static uint16_t bits_of(T value) { return std::bit_cast<uint16_t>(static_cast<Raw>(value)); }
  static float rounded(float value) { return static_cast<float>(T(value)); }
  using Raw = std::conditional_t<std::is_same_v<T, __half>, __half_raw, __nv_bfloat16_raw>;

  [[nodiscard]] const GuardedArray<T>& out() const { return case_.in_place ? in_ : out_; }
  [[nodiscard]] float value(int array, size_t index) const {
    return rounded(drawn_value(case_.salt, array, index));
  }
  [[nodiscard]] std::vector<T> filled(int array, size_t count) const {
    std::vector<T> values(count);
    for (size_t i = 0; i < count; ++i) values[i] = T(value(array, i));
    return values;
  }

  [[nodiscard]] float expected_residual(size_t index, int calls) const {
    float sum = value(0, index);
    for (int member = 1; member < members_; ++member) sum += value(member, index);
    sum = rounded(sum);
    float residual = value(kResidual, index);
    for (int call = 0; call < calls; ++call) residual = rounded(sum + residual);
    return case_.has_residual ? residual : sum;
  }

  [[nodiscard]] uint64_t count_wrong_in(const Seen& seen, int token, int calls) const {
    constexpr double kHalfStep = std::is_same_v<T, __half> ? 1.02 / 2048 : 1.01 / 256;
    constexpr double kHalfSubnormal = 0x1.01p-25;
    const size_t first = static_cast<size_t>(token) * case_.hidden;
    std::vector<double> row(case_.hidden);
    uint64_t wrong = 0;
    double squares = 0;
    for (int i = 0; i < case_.hidden; ++i) {
      row[i] = expected_residual(first + i, calls);
      squares += row[i] * row[i];
      wrong += case_.has_residual && static_cast<float>(seen.residual[first + i]) != row[i] ? 1 : 0;
    }
    double largest = 0;
    for (int i = 0; i < case_.hidden; ++i) {
      const double wanted = row[i] / std::sqrt(squares / case_.hidden + kEpsilon) * value(kWeight, i);
      largest = std::max(largest, std::fabs(wanted));
      const double error = std::fabs(static_cast<float>(seen.out[first + i]) - wanted);
      wrong += case_.has_out && !(error <= std::max(std::fabs(wanted) * kHalfStep, kHalfSubnormal)) ? 1 : 0;
      wrong +=
          case_.quantizes && !is_nearest_fp8(seen.quantized[first + i], seen.scales[token], wanted) ? 1 : 0;
    }
    return wrong + (case_.quantizes && !is_scale_for(seen.scales[token], largest) ? 1 : 0);
  }

  NormCase case_;
  int members_;
  size_t count_;
  GuardedArray<T> in_;
  GuardedArray<T> residual_;
  GuardedArray<T> weight_;
  GuardedArray<T> out_;
  GuardedArray<__nv_fp8_e4m3> quantized_;
  GuardedArray<float> scales_;
};

}  // namespace heddle::perftest
