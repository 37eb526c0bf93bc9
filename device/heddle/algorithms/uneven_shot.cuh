// One shot for blocks whose lengths differ. Each member's block has a crew of warps to itself, so short
// blocks travel side by side. The lengths go apart, in the place of the first unit.
#pragma once

#include <heddle/algorithms/units.cuh>

namespace heddle::detail {

/// The sum of `number_of(member)` from `first` to before `end`, with several loads in flight.
template <class NumberOf>
HEDDLE_DEVICE uint64_t sum_over_members(int first, int end, NumberOf number_of) {
  constexpr int kAtOnce = 4;
  uint64_t sum = 0;
  HEDDLE_NO_UNROLL
  for (; first < end; first += kAtOnce) {
    HEDDLE_UNROLL
    for (int member = first; member < first + kAtOnce; ++member) {
      const uint64_t number = number_of(least(member, end - 1));
      sum += member < end ? number : 0;
    }
  }
  return sum;
}

struct UnevenShot {
  using Piece = detail::Piece<char, 16>;
  struct Crew {
    uint32_t rank;
    uint32_t size;
  };

  /// Whether a member should send its blocks so, if the longest has `bytes`. A thread takes its units one
  /// after the other, so it gets four at most.
  template <class Group>
  HEDDLE_DEVICE static bool suits(Group group, const Members& members, uint64_t bytes) {
    const auto size = static_cast<uint32_t>(members.size());
    return all_of(bytes <= abi::payload_of(members.rows()) - sizeof(Piece::Unit),
                  bytes * size <= 4 * sizeof(Piece::Unit) * group.size(),
                  abi::suits_one_shot(state().tuning,
                                      {abi::Kind::alltoall, Group::scope, bytes, size, members.rows()}));
  }

  /// Calls `visit(member, offset, crew)` for the members of the caller's crew. `offset` is the sum of
  /// `length_of` the members before.
  template <class Group, class LengthOf, class Visit>
  HEDDLE_DEVICE static void for_blocks(Group group, int members, LengthOf length_of, Visit visit) {
    const uint32_t width =
        greatest(group.size() / members / kWarpSize * kWarpSize, least(group.size(), kWarpSize));
    const uint32_t crews = group.size() / width;
    const uint32_t own = group.rank() / width;
    uint64_t offset = 0;
    int summed = 0;
    HEDDLE_NO_UNROLL
    for (const int member : Turns(own, crews, own < crews ? members : 0)) {
      offset += sum_over_members(summed, member, length_of);
      summed = member;
      visit(member, offset, Crew{group.rank() - own * width, width});
    }
  }

  HEDDLE_DEVICE static void send(const Mailbox& mailbox, Crew crew, int member, const char* block,
                                 Range part) {
    for_units(crew, part, [&](const Piece& piece, uint32_t unit) {
      mailbox.send(member, 1 + unit, piece.read_unit(block, unit));
    });
  }
  HEDDLE_DEVICE static void receive(const Mailbox& mailbox, Crew crew, int member, char* block, Range part) {
    for_units(crew, part, [&](const Piece& piece, uint32_t unit) {
      Piece::write<char>(piece.at(block, unit), piece.left(unit),
                         mailbox.receive(member, 1 + unit, true, Piece::Unit{}));
    });
  }

 private:
  template <class Visit>
  HEDDLE_DEVICE static void for_units(Crew crew, Range part, Visit visit) {
    const Piece piece{part.first, static_cast<uint32_t>(part.count)};
    HEDDLE_NO_UNROLL
    for (const uint32_t unit : Turns(crew.rank, crew.size, part.count != 0 ? piece.units() : 0))
      visit(piece, unit);
  }
};

}  // namespace heddle::detail
