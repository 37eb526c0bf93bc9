#include "tests/collectives/payloads.hpp"

#include "tests/collectives/driver/probes.hpp"
#include "tests/collectives/driver/sizes.hpp"
#include "tests/support/data.hpp"

namespace heddle::test {

std::vector<Case> copies_of_special_values(const Case& base) {
  // As floats: -0, the least and the greatest subnormal, a quiet and a signalling NaN, minus infinity.
  static constexpr Bits kSpecial[] = {0x80000000, 0x00000001, 0x807fffff, 0x7fc00123,
                                      0x7f800001, 0xff800000, 0,          0xffffffff};
  const Input inputs[] = {
      [](int rank, size_t index, uint64_t round) {
        return kSpecial[noise(rank, index, round) % std::size(kSpecial)];
      },
      [](int, size_t, uint64_t) { return Bits{0}; },
      [](int, size_t, uint64_t) { return Bits{0xffffffff}; },
  };
  std::vector<Case> cases;
  for (Case c : every_call(base)) {
    if (reduces(c.kind) || synchronises(c.kind)) continue;
    for (const Input& input : inputs) {
      c.input = input;
      cases.push_back(c);
    }
  }
  return cases;
}

std::vector<Case> delicate_sums(const Case& base) {
  std::vector<Case> cases;
  for (const Type type : {Type::f32, Type::bf16}) {
    Case typed = base;
    typed.type = type;
    typed.input = [type](int rank, size_t index, uint64_t round) {
      const Bits sign = Bits{1} << (8 * size_of(type) - 1);
      const uint64_t random = noise(rank, index, round);
      if (index % 3 == 0) return random & (sign | 0x7f);
      return index % 3 == 1 ? sign : rounding_input(type, random);
    };
    for (const Case& c : every_call(typed)) {
      if (reduces(c.kind)) cases.push_back(c);
    }
  }
  return cases;
}

bool sums_in_rank_order() {
  const Snapshot world = snapshot(0);
  return world.deterministic || (world.routes & (abi::kMulticast | abi::kMulticastEndpoint)) == 0;
}

}  // namespace heddle::test
