// Which rows of a norm take the quick accesses. The host and the kernels both ask.
#pragma once

#include <heddle/abi/helpers.hpp>
#include <heddle/abi/norm_rows.hpp>

namespace heddle::detail {

/// Whether one access takes any eight elements of the rows' arrays, with `source` in place of `in`.
template <class T>
HEDDLE_ANYWHERE bool is_in_eights(const NormRows<T>& rows, const T* source) {
  const uint64_t bits = number_of(source) | number_of(rows.residual) | number_of(rows.weight) |
                        number_of(rows.out) | number_of(rows.quantized) * 2 | rows.hidden * sizeof(T);
  return bits % (8 * sizeof(T)) == 0;
}

}  // namespace heddle::detail
