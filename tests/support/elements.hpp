// Host arithmetic on elements whose type is known only at run time. It shares no code with the library.
#pragma once

#include <heddle/abi/call.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

namespace heddle::test {

using abi::Operator;
using abi::Type;

/// An element's bits, in the low bytes. Type::other is an Affine, and Operator::other composes those.
using Bits = uint64_t;

size_t size_of(Type type);
bool is_floating(Type type);
const char* name_of(Type type);
const char* name_of(Operator op);

/// For floating types. Rounds to nearest; fp8 saturates.
Bits from_double(Type type, double value);
double to_double(Type type, Bits bits);

/// Combines `inputs` from left to right: integers wrap, and narrow floats go through fp32 and round once.
Bits fold(Type type, Operator op, std::span<const Bits> inputs);

/// An input for `op`, made from `random`, such that the order of a commutative reduction does not show.
Bits exact_input(Type type, Operator op, uint64_t random);
/// A floating input such that another order or precision of a sum soon shows.
Bits rounding_input(Type type, uint64_t random);

}  // namespace heddle::test
