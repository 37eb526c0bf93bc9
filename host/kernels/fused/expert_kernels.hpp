// The stream kernels of an exchange between experts.
#pragma once

#include <heddle/abi/state.hpp>
#include <heddle/host/calls.hpp>

namespace heddle::host {

struct ExpertCall {
  ExpertView view;
  calls::ExpertStep step;
  abi::State state;
};

using ExpertKernel = void (*)(ExpertCall);

/// `kind` is dispatch or combine.
ExpertKernel expert_kernel(abi::Kind kind, bool spans_domains);

}  // namespace heddle::host
