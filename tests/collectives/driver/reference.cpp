#include "tests/collectives/driver/reference.hpp"

#include <cstring>

#include "tests/support/data.hpp"

namespace heddle::test {
namespace {

size_t sent_count(const Case& c, int from, int to, uint64_t round) {
  const uint64_t random = noise(from, to, ~round);
  return random % 4 == 0 ? 0 : random / 4 % (c.count + 1);
}

size_t sent_offset(const Case& c, int from, int to, uint64_t round) {
  if (c.variant != kPacked) return (c.team.size() - 1 - to) * c.count;
  size_t offset = 0;
  for (int before = 0; before < to; ++before) offset += sent_count(c, from, before, round);
  return offset;
}

}  // namespace

size_t source_count(const Case& c) {
  const size_t blocks = c.count * c.team.size();
  switch (c.kind) {
    case Kind::alltoall:
    case Kind::alltoallv:
    case Kind::reducescatter:
      return blocks;
    case Kind::alltoalls:
      return blocks == 0 ? 0 : (blocks - 1) * c.src_stride + 1;
    default:
      return c.count;
  }
}

size_t destination_count(const Case& c) {
  const size_t blocks = c.count * c.team.size();
  switch (c.kind) {
    case Kind::broadcast:
    case Kind::reduce:
    case Kind::reducescatter:
      return c.count;
    case Kind::alltoalls:
      return blocks == 0 ? 0 : (blocks - 1) * c.dst_stride + 1;
    default:
      return blocks;
  }
}

Bits source_element(const Case& c, int rank, size_t index, uint64_t round) {
  if (c.input) return c.input(rank, index, round);
  return exact_input(c.type, reduces(c.kind) ? c.op : Operator::none,
                     noise(c.team.pes()[rank], index, round));
}

void write_table(const Case& c, int rank, uint64_t round, bool with_outputs, unsigned char* table) {
  const int members = c.team.size();
  size_t received = 0;
  for (int member = 0; member < members; ++member) {
    const size_t column[kTableRows] = {sent_count(c, rank, member, round),
                                       sent_offset(c, rank, member, round),
                                       sent_count(c, member, rank, round), received};
    received += column[2];
    for (size_t row = 0; row < (with_outputs ? kTableRows : 2); ++row) {
      std::memcpy(table + (row * members + member) * sizeof(size_t), &column[row], sizeof(size_t));
    }
  }
}

void write_source(const Case& c, int rank, uint64_t round, unsigned char* src) {
  const size_t size = size_of(c.type);
  for (size_t i = 0, count = source_count(c); i < count; ++i) {
    const Bits bits = source_element(c, rank, i, round);
    std::memcpy(src + i * size, &bits, size);
  }
}

void write_result(const Case& c, int rank, uint64_t round, unsigned char* dst) {
  const size_t size = size_of(c.type);
  const int members = c.team.size();
  const auto source = [&](int member, size_t index) { return source_element(c, member, index, round); };
  const auto set = [&](size_t index, Bits bits) { std::memcpy(dst + index * size, &bits, size); };

  if (c.kind == Kind::broadcast) {
    for (size_t i = 0; i < c.count; ++i) set(i, source(c.root, i));
  } else if (reduces(c.kind)) {
    const size_t first = c.kind == Kind::reduce ? 0 : rank * c.count;
    std::vector<Bits> column(members);
    for (size_t i = 0; i < c.count; ++i) {
      for (int member = 0; member < members; ++member) column[member] = source(member, first + i);
      set(i, fold(c.type, c.op, column));
    }
  } else if (c.kind == Kind::alltoallv) {
    size_t next = 0;
    for (int member = 0; member < members; ++member) {
      const size_t count = sent_count(c, member, rank, round);
      const size_t first = sent_offset(c, member, rank, round);
      for (size_t i = 0; i < count; ++i) set(next++, source(member, first + i));
    }
  } else {
    const size_t first = c.kind == Kind::alltoall || c.kind == Kind::alltoalls ? rank * c.count : 0;
    for (int member = 0; member < members; ++member) {
      for (size_t i = 0; i < c.count; ++i) {
        set((member * c.count + i) * c.dst_stride, source(member, (first + i) * c.src_stride));
      }
    }
  }
}

}  // namespace heddle::test
