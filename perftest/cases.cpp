#include <algorithm>
#include <cmath>
#include <heddle/abi/experts.hpp>

#include "base/quantities.hpp"
#include "perftest/options.hpp"

namespace heddle::perftest {
namespace {

using abi::Operator;
using abi::Type;

bool exists(const Case& row) {
  if (is_fused(row.operation)) {
    const Type other = row.operation == Operation::all_reduce_norm ? Type::f16 : Type::e4m3;
    return on_stream(row.scope) && (row.type == Type::bf16 || row.type == other);
  }
  if (row.op >= Operator::bit_and && row.type >= Type::f16) return false;
  if (is_reduction(row.operation)) return !on_stream(row.scope) || row.type < Type::e4m3;
  if (moves_words(row.operation)) return row.scope <= Scope::block;
  return is_collective(row.operation) || row.scope != Scope::grid;
}

/// Sets what the call does not take to one fixed value, so that equal calls compare equal.
Case without_unused(Case row, uint64_t bytes, int hidden) {
  if (!is_reduction(row.operation)) row.op = Operator::none;
  if (!is_fused(row.operation) && (!is_collective(row.operation) || !has_payload(row.operation)))
    row.type = Type::bytes;
  if (moves_words(row.operation)) row.type = Type::u64;
  const uint64_t width = abi::row_of(row.type).bytes;
  row.count = has_payload(row.operation) ? (bytes + width - 1) / width : 0;
  if (!is_fused(row.operation)) return row;
  // Less than a token makes one shorter token.
  const uint64_t step = row.operation == Operation::all_reduce_norm
                            ? 1
                            : (row.type == Type::e4m3 ? ExpertShape::kScaledElements : 8);
  row.hidden = static_cast<int>(round_up(std::clamp<uint64_t>(row.count, 1, hidden), step));
  row.count = round_up(std::max<uint64_t>(row.count, 1), row.hidden);
  return row;
}

}  // namespace

std::vector<Case> cases_of(const Sweep& sweep) {
  std::vector<Case> rows;
  for (const Scope scope : sweep.scopes) {
    for (const Operation operation : sweep.operations) {
      const auto first_of_call = static_cast<std::ptrdiff_t>(rows.size());
      for (const Type type : sweep.types) {
        for (const Operator op : sweep.ops) {
          for (const uint64_t bytes : sweep.sizes) {
            const Case row = without_unused({operation, scope, type, op}, bytes, sweep.hidden);
            if (exists(row) && std::find(rows.begin() + first_of_call, rows.end(), row) == rows.end()) {
              rows.push_back(row);
            }
          }
        }
      }
    }
  }
  return rows;
}

std::vector<uint64_t> sizes_between(uint64_t first, uint64_t last, double factor) {
  std::vector<uint64_t> sizes;
  for (uint64_t size = first; size <= last;) {
    sizes.push_back(size);
    size = std::max(size + 1, static_cast<uint64_t>(std::llround(static_cast<double>(size) * factor)));
  }
  return sizes;
}

}  // namespace heddle::perftest
