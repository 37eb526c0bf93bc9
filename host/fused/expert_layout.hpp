// Where an exchange between experts keeps what, and through which PE tokens reach another domain.
#pragma once

#include <heddle/abi/experts.hpp>
#include <span>
#include <vector>

namespace heddle::host {

/// Throws Error unless a team of `members` can have the shape.
void check_shape(const ExpertShape& shape, int members);

/// The members of a team, grouped by who maps whom.
class Domains {
 public:
  /// Members with equal labels are one domain.
  explicit Domains(std::span<const int> labels);

  [[nodiscard]] int members() const { return static_cast<int>(domain_of_.size()); }
  [[nodiscard]] bool together(int a, int b) const { return domain_of_[a] == domain_of_[b]; }
  /// The member beside `receiver` that takes the tokens of `sender`, and in which of its mirrors.
  struct Gateway {
    int member;
    int mirror;
  };
  [[nodiscard]] Gateway gateway(int sender, int receiver) const;
  /// The most that a member keeps. None if all are together.
  [[nodiscard]] int mirrors() const;

 private:
  std::vector<int> domain_of_;
  std::vector<std::vector<int>> members_of_;
};

/// Offsets in the exchange's block of the heap; see ExpertView. The state comes first.
struct ExpertLayout {
  ExpertLayout(const ExpertShape& shape, const Domains& domains);

  uint32_t row_bytes;
  uint64_t outbox_bytes;
  uint64_t links, signals, lists, chosen, places, origins;
  uint64_t outbox;  ///< the mirrors follow it
  uint64_t results, returned;
  uint64_t bytes;
};

}  // namespace heddle::host
