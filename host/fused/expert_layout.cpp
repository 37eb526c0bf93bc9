#include "host/fused/expert_layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <heddle/abi/norm_rows.hpp>
#include <map>
#include <utility>

#include "base/error.hpp"
#include "base/quantities.hpp"

namespace heddle::host {

void check_shape(const ExpertShape& shape, int members) {
  constexpr int kMostTokens = 1 << 16;
  constexpr int kMostRows = 1 << 24;
  const auto require = [](const char* name, int value, int most, int step = 1) {
    if (value >= step && value <= most && value % step == 0) return;
    throw Error(Status::invalid_value,
                fmt::format("{} is {}. Pass {} from {} to {}.", name, value,
                            step == 1 ? "a number" : fmt::format("a multiple of {}", step), step, most));
  };
  require("hidden", shape.hidden, 2 * kMostHidden, shape.fp8 ? ExpertShape::kScaledElements : 8);
  require("top_k", shape.top_k, ExpertShape::kMostTopK);
  require("experts_per_member", shape.experts_per_member, ExpertShape::kMostExperts / members);
  require("max_tokens", shape.max_tokens, kMostTokens);
  require("capacity", shape.capacity, kMostRows);
}

Domains::Domains(std::span<const int> labels) {
  std::map<int, int> domain_of_label;
  for (const int label : labels) {
    const int domain = domain_of_label.emplace(label, domain_of_label.size()).first->second;
    members_of_.resize(domain_of_label.size());
    members_of_[domain].push_back(members());
    domain_of_.push_back(domain);
  }
}

Domains::Gateway Domains::gateway(int sender, int receiver) const {
  const std::vector<int>& domain = members_of_[domain_of_[receiver]];
  const auto size = static_cast<int>(domain.size());
  // The senders from outside take the domain's members in turn.
  const auto outsider =
      static_cast<int>(sender - (std::ranges::lower_bound(domain, sender) - domain.begin()));
  return {domain[outsider % size], outsider / size};
}

int Domains::mirrors() const {
  const auto smallest = static_cast<int>(std::ranges::min(members_of_, {}, &std::vector<int>::size).size());
  return (members() - 1) / smallest;
}

ExpertLayout::ExpertLayout(const ExpertShape& shape, const Domains& domains) {
  constexpr uint64_t kAlignment = 256;
  const uint64_t members = domains.members();
  const uint64_t choices = static_cast<uint64_t>(shape.max_tokens) * shape.top_k;
  const uint64_t token_bytes = uint64_t{2} * shape.hidden;
  const uint64_t across = domains.mirrors() != 0 ? 1 : 0;
  const uint64_t scale_bytes = sizeof(float) * shape.hidden / ExpertShape::kScaledElements;
  row_bytes = static_cast<uint32_t>(round_up(shape.fp8 ? shape.hidden + scale_bytes : token_bytes, 32));
  outbox_bytes = uint64_t{2} * shape.max_tokens * row_bytes;

  bytes = kAlignment;
  static_assert(sizeof(abi::ExpertState) <= kAlignment);
  const auto take = [&](uint64_t length) {
    return std::exchange(bytes, round_up(bytes + length, kAlignment));
  };
  links = take(members * sizeof(abi::ExpertLink));
  signals = take(2 * members * sizeof(uint64_t));
  lists = take(2 * members * shape.experts_per_member * (shape.max_tokens + 1) * sizeof(int));
  chosen = take(choices * sizeof(int));
  places = take(choices * sizeof(int));
  origins = take(across * 2 * shape.capacity * sizeof(int));
  outbox = take(outbox_bytes * (1 + domains.mirrors()));
  results = take(token_bytes * shape.capacity);
  returned = take(across * token_bytes * choices);
}

}  // namespace heddle::host
