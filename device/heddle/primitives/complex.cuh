// A complex number as C, C++ and CUDA all lay it out.
#pragma once

#include <heddle/primitives/operators.cuh>

namespace heddle::detail {

template <class Part>
struct Complex {
  Part re;
  Part im;

  /// The plain formula, each step rounded on its own, so that all members get the same bits.
  HEDDLE_DEVICE Complex operator*(Complex other) const {
    return {Sum{}(Prod{}(re, other.re), -Prod{}(im, other.im)),
            Sum{}(Prod{}(re, other.im), Prod{}(im, other.re))};
  }
};

}  // namespace heddle::detail
