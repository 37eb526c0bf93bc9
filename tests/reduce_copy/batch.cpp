#include "tests/reduce_copy/batch.hpp"

#include <nvshmem_host.h>

#include <algorithm>
#include <cstring>

#include "tests/support/buffers.hpp"
#include "tests/support/data.hpp"
#include "tests/support/launch.hpp"

namespace heddle::test {
namespace {

bool spans_team(SideKind kind) { return kind >= SideKind::team; }

bool has_several(SideKind kind) {
  return kind == SideKind::strided || kind == SideKind::indexed || kind == SideKind::multicasts;
}

Shape shape_for(abi::Scope scope) {
  switch (scope) {
    case abi::Scope::thread:
      return {.threads = 1};
    case abi::Scope::warp:
      return {.threads = 29};
    case abi::Scope::warpgroup:
      return {.threads = 128};
    case abi::Scope::grid:
      return {.blocks = dim3(1, 3), .threads = 40};
    default:
      return {.threads = dim3(7, 5, 2)};
  }
}

}  // namespace

Batch::Batch(const Mover& mover, const TestTeam& source_team, const TestTeam& destination_team)
    : input([mover](uint64_t random) { return exact_input(mover.type, mover.op, random); }),
      mover_(mover),
      source_team_(source_team),
      destination_team_(destination_team) {
  for (const int pe : source_team.pes()) {
    if (std::ranges::count(destination_team.pes(), pe) != 0) callers_.push_back(pe);
  }
}

size_t Batch::take(size_t count, size_t shift) {
  const size_t offset = bytes_ + shift % 16 / mover_.alignment * mover_.alignment;
  bytes_ = (offset + count * mover_.element_bytes) / 16 * 16 + 32;
  return offset;
}

Side Batch::side(SideKind kind, size_t count, const std::vector<size_t>& shifts) {
  Side side{};
  side.addresses = has_several(kind) ? static_cast<int>(shifts.size()) : 1;
  if (kind == SideKind::strided) {
    // The last shift sets the gap between the chunks. An even number of them runs backwards.
    const size_t stride = count + shifts.back();
    const size_t first = take(stride * side.addresses, shifts[0]);
    for (int i = 0; i < side.addresses; ++i) side.offsets[i] = first + i * stride * mover_.element_bytes;
    if (side.addresses % 2 == 0) std::reverse(side.offsets, side.offsets + side.addresses);
  } else {
    for (int i = 0; i < side.addresses; ++i) side.offsets[i] = take(count, shifts[i]);
  }
  return side;
}

void Batch::add(Side sources, Side destinations, size_t count) {
  sources.team = source_team_.handle();
  destinations.team = destination_team_.handle();
  moves_.push_back({callers_.at(moves_.size() % callers_.size()), sources, destinations, count});
}

void Batch::add(size_t count, const std::vector<size_t>& source_shifts,
                const std::vector<size_t>& destination_shifts) {
  const Side sources = side(mover_.sources, count, source_shifts);
  add(sources, side(mover_.destinations, count, destination_shifts), count);
}

void Batch::apply(const Move& move, std::vector<Image>& images) const {
  const size_t size = size_of(mover_.type);
  const std::vector<int> caller{move.caller};
  const std::vector<int>& readers = spans_team(mover_.sources) ? source_team_.pes() : caller;
  const std::vector<int>& writers = spans_team(mover_.destinations) ? destination_team_.pes() : caller;
  std::vector<Bits> replicas(readers.size());
  std::vector<Bits> operands(move.sources.addresses);
  const auto combined = [this](const std::vector<Bits>& all) {
    return all.size() == 1 ? all[0] : fold(mover_.type, mover_.op, all);
  };

  for (size_t at = 0; at < move.count * mover_.element_bytes; at += size) {
    for (int i = 0; i < move.sources.addresses; ++i) {
      for (size_t r = 0; r < readers.size(); ++r) {
        std::memcpy(&replicas[r], &images[readers[r]][move.sources.offsets[i] + at], size);
      }
      operands[i] = combined(replicas);
    }
    const Bits result = combined(operands);
    for (int i = 0; i < move.destinations.addresses; ++i) {
      for (const int pe : writers) std::memcpy(&images[pe][move.destinations.offsets[i] + at], &result, size);
    }
  }
}

std::string Batch::explain(size_t offset) const {
  std::string text = "before every destination";
  size_t nearest = 0;
  for (const Move& move : moves_) {
    for (const size_t start : std::span(move.destinations.offsets, move.destinations.addresses)) {
      if (start > offset + 8 || start < nearest) continue;
      nearest = start;
      text = "at byte " + std::to_string(static_cast<ptrdiff_t>(offset - start)) + " of a move of " +
             std::to_string(move.count) + " elements by PE " + std::to_string(move.caller);
      for (const Side* side : {&move.sources, &move.destinations}) {
        text += side == &move.sources ? ", from shifts" : " to";
        for (int i = 0; i < side->addresses; ++i) text += " " + std::to_string(side->offsets[i] % 16);
      }
    }
  }
  return text;
}

testing::AssertionResult Batch::passes() const {
  const size_t size = size_of(mover_.type);
  const int me = nvshmem_my_pe();
  std::vector<Image> images(nvshmem_n_pes(), Image(bytes_));
  for (int pe = 0; pe < nvshmem_n_pes(); ++pe) {
    for (size_t at = 0; at < bytes_; at += size) {
      const Bits bits = input(noise(pe, at, seed()));
      std::memcpy(&images[pe][at], &bits, size);
    }
  }
  const Buffer<unsigned char> arena(Memory::symmetric, bytes_);
  const Buffer<Move> moves(Memory::local, moves_.size());
  arena.write(images[me]);
  moves.write(moves_);
  nvshmem_barrier_all();
  run(shape_for(mover_.scope), mover_.kernel, reinterpret_cast<char*>(arena.data()), moves.data(),
      static_cast<int>(moves_.size()), me);
  nvshmem_barrier_all();

  for (const Move& move : moves_) apply(move, images);
  const Image actual = arena.read();
  const auto [wrong, right] = std::ranges::mismatch(actual, images[me]);
  if (wrong == actual.end() && arena.guards_intact()) return testing::AssertionSuccess();
  if (wrong == actual.end()) return testing::AssertionFailure() << mover_.name << " wrote outside the arena";
  return testing::AssertionFailure() << mover_.name << " left " << int{*wrong} << ", not " << int{*right}
                                     << ", " << explain(wrong - actual.begin());
}

}  // namespace heddle::test
