// A list of moves in one symmetric arena, checked against a host copy of every PE's arena.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <vector>

#include "tests/reduce_copy/move.hpp"
#include "tests/support/elements.hpp"
#include "tests/support/teams.hpp"

namespace heddle::test {

class Batch {
 public:
  explicit Batch(const Mover& mover, const TestTeam& source_team = TestTeam::world(),
                 const TestTeam& destination_team = TestTeam::world());

  /// Reserves room for `count` elements at `shift` bytes past a 16-byte boundary, and returns its offset.
  size_t take(size_t count, size_t shift);
  /// A side of the mover's kind in new room, with as many of the `shifts` as it takes addresses.
  Side side(SideKind kind, size_t count, const std::vector<size_t>& shifts);
  /// The PEs that are in both teams take turns as the caller. No move may write what another one uses.
  void add(Side sources, Side destinations, size_t count);
  void add(size_t count, const std::vector<size_t>& source_shifts,
           const std::vector<size_t>& destination_shifts);

  /// Collective over the job. Every byte of the arena differs between PEs, and must stay unless it is
  /// written.
  [[nodiscard]] testing::AssertionResult passes() const;

  /// Makes a scalar of the arena from random bits.
  std::function<Bits(uint64_t)> input;

 private:
  using Image = std::vector<unsigned char>;
  void apply(const Move& move, std::vector<Image>& images) const;
  [[nodiscard]] std::string explain(size_t offset) const;

  Mover mover_;
  TestTeam source_team_;
  TestTeam destination_team_;
  std::vector<int> callers_;
  std::vector<Move> moves_;
  size_t bytes_ = 32;
};

}  // namespace heddle::test
