#include "perftest/fused/expert_trial.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace heddle::perftest {
namespace {

using Bf16 = __nv_bfloat16;
constexpr int kScaled = ExpertShape::kScaledElements;

float as_bf16(float value) { return static_cast<float>(Bf16(value)); }
size_t product(int a, int b) { return static_cast<size_t>(a) * b; }

}  // namespace

int ExpertCase::expert_of(int member, int token, int k) const {
  const int experts = shape.experts_per_member * static_cast<int>(tokens.size());
  if (routing == Routing::skewed) return experts - 1 - k;
  if (routing == Routing::sparse &&
      (token % 3 == 1 || drawn(salt, member, product(token, shape.top_k) + k) % 2 == 0))
    return -1 - k;
  // A step with no factor in common with the experts gives distinct ones.
  auto step = static_cast<int>(drawn(salt + 1, member, token) % experts);
  while (std::gcd(step, experts) != 1) ++step;
  return static_cast<int>((drawn(salt + 2, member, token) + product(k, step)) % experts);
}

int ExpertCase::most_rows() const {
  std::vector<int> rows(tokens.size());
  for (int member = 0; member < std::ssize(tokens); ++member) {
    for (int choice = 0; choice < tokens[member] * shape.top_k; ++choice) {
      if (const int expert = expert_of(member, choice / shape.top_k, choice % shape.top_k); expert >= 0)
        ++rows[expert / shape.experts_per_member];
    }
  }
  return std::ranges::max(rows);
}

ExpertTrial::ExpertTrial(ExpertCase given, int rank)
    : case_(std::move(given)),
      rank_(rank),
      tokens_(product(case_.tokens[rank], case_.shape.hidden)),
      experts_(product(case_.tokens[rank], case_.shape.top_k)),
      weights_(product(case_.tokens[rank], case_.shape.top_k)),
      rows_(payload_bytes() * case_.shape.capacity),
      scales_(product(case_.shape.capacity, case_.shape.hidden / kScaled)),
      counts_(case_.shape.experts_per_member),
      offsets_(case_.shape.experts_per_member + 1),
      results_(product(case_.shape.capacity, case_.shape.hidden)),
      out_(product(case_.tokens[rank], case_.shape.hidden)) {
  redraw(case_.salt, case_.routing);
}

size_t ExpertTrial::payload_bytes() const { return product(case_.shape.hidden, case_.shape.fp8 ? 1 : 2); }

float ExpertTrial::element_of(int member, int token, int column) const {
  const bool is_zero = drawn(case_.salt + 3, token, column / kScaled) % 16 == 0;  // all under one scale
  return is_zero ? 0
                 : as_bf16(drawn_value(case_.salt + 4, member, product(token, case_.shape.hidden) + column));
}

float ExpertTrial::result_of(int member, int token, int k, int column) const {
  return as_bf16(drawn_value(case_.salt + 5 + k, member, product(token, case_.shape.hidden) + column));
}

float ExpertTrial::weight_of(int token, int k) const { return drawn_value(case_.salt, token, k) / 3; }

void ExpertTrial::redraw(uint64_t salt, Routing routing) {
  case_.salt = salt;
  case_.routing = routing;
  const ExpertShape& shape = case_.shape;
  arrivals_.clear();
  std::vector<int> experts;
  std::vector<float> weights;
  for (int sender = 0; sender < std::ssize(case_.tokens); ++sender) {
    for (int choice = 0; choice < case_.tokens[sender] * shape.top_k; ++choice) {
      const int token = choice / shape.top_k;
      const int k = choice % shape.top_k;
      const int expert = case_.expert_of(sender, token, k);
      if (expert >= 0 && expert / shape.experts_per_member == rank_)
        arrivals_.push_back({expert % shape.experts_per_member, sender, token, k});
      if (sender != rank_) continue;
      experts.push_back(expert);
      weights.push_back(expert >= 0 ? weight_of(token, k) : NAN);
    }
  }
  std::ranges::stable_sort(arrivals_, {}, &Arrival::expert);

  std::vector<Bf16> tokens;
  std::vector<Bf16> results;
  for (int token = 0; token < case_.tokens[rank_]; ++token) {
    for (int i = 0; i < shape.hidden; ++i) tokens.emplace_back(element_of(rank_, token, i));
  }
  for (int row = 0; row < std::min<int>(std::ssize(arrivals_), shape.capacity); ++row) {
    const Arrival& a = arrivals_[row];
    for (int i = 0; i < shape.hidden; ++i) results.emplace_back(result_of(a.sender, a.token, a.k, i));
  }
  tokens_.write(tokens);
  experts_.write(experts);
  weights_.write(weights);
  results_.write(results);
  check(cudaMemset(rows_.data(), 0xff, payload_bytes() * shape.capacity), "clearing the rows");
  check(cudaMemset(scales_.data(), 0xff, sizeof(float) * product(shape.capacity, shape.hidden / kScaled)),
        "clearing the scales");
  check(cudaStreamSynchronize(nullptr), "uploading");
}

uint64_t ExpertTrial::count_wrong_fp8(const Arrival& arrival, const char* row, const float* scales) const {
  uint64_t wrong = 0;
  for (int group = 0; group < case_.shape.hidden / kScaled; ++group) {
    float largest = 0;
    for (int i = group * kScaled; i < (group + 1) * kScaled; ++i) {
      const float wanted = element_of(arrival.sender, arrival.token, i);
      __nv_fp8_e4m3 quantized;
      quantized.__x = row[i];
      wrong += is_nearest_fp8(quantized, scales[group], wanted) ? 0 : 1;
      largest = std::max(largest, std::fabs(wanted));
    }
    wrong += is_scale_for(scales[group], largest) ? 0 : 1;
  }
  return wrong;
}

uint64_t ExpertTrial::count_wrong_dispatched() const {
  const ExpertShape& shape = case_.shape;
  const size_t scales_in_row = shape.fp8 ? shape.hidden / kScaled : 0;
  std::vector<int> counts(shape.experts_per_member);
  std::vector<int> offsets(shape.experts_per_member + 1);
  for (const Arrival& arrival : arrivals_) ++counts[arrival.expert];
  std::inclusive_scan(counts.begin(), counts.end(), offsets.begin() + 1);
  const bool is_packed = counts_.read(counts.size()) == counts && offsets_.read(offsets.size()) == offsets &&
                         counts_.is_untouched_from(counts.size()) &&
                         offsets_.is_untouched_from(offsets.size()) &&
                         rows_.is_untouched_from(arrivals_.size() * payload_bytes()) &&
                         scales_.is_untouched_from(arrivals_.size() * scales_in_row);
  uint64_t wrong = is_packed ? 0 : 1;

  const std::vector<char> rows = rows_.read(arrivals_.size() * payload_bytes());
  const std::vector<float> scales = scales_.read(arrivals_.size() * scales_in_row);
  for (size_t row = 0; row < arrivals_.size(); ++row) {
    const char* const bytes = &rows[row * payload_bytes()];
    if (shape.fp8) wrong += count_wrong_fp8(arrivals_[row], bytes, &scales[row * scales_in_row]);
    for (int i = 0; i < shape.hidden && !shape.fp8; ++i) {
      const Bf16 wanted(element_of(arrivals_[row].sender, arrivals_[row].token, i));
      wrong += std::memcmp(bytes + i * sizeof wanted, static_cast<const void*>(&wanted), sizeof wanted) == 0
                   ? 0
                   : 1;
    }
  }
  return wrong;
}

uint64_t ExpertTrial::count_wrong_combined() const {
  const ExpertShape& shape = case_.shape;
  const std::vector<Bf16> out = out_.read(product(case_.tokens[rank_], shape.hidden));
  uint64_t wrong = out_.is_untouched_from(out.size()) ? 0 : 1;
  for (int token = 0; token < case_.tokens[rank_]; ++token) {
    std::vector<float> sums(shape.hidden);
    for (int k = 0; k < shape.top_k; ++k) {
      if (case_.expert_of(rank_, token, k) < 0) continue;
      const float weight = weight_of(token, k);
      for (int i = 0; i < shape.hidden; ++i)
        sums[i] = std::fma(weight, result_of(rank_, token, k, i), sums[i]);
    }
    for (int i = 0; i < shape.hidden; ++i)
      wrong += static_cast<float>(out[product(token, shape.hidden) + i]) == as_bf16(sums[i]) ? 0 : 1;
  }
  return wrong;
}

bool ExpertTrial::is_input_untouched() const {
  return rows_.is_untouched_from(0) && scales_.is_untouched_from(0) && counts_.is_untouched_from(0) &&
         offsets_.is_untouched_from(0);
}

}  // namespace heddle::perftest
