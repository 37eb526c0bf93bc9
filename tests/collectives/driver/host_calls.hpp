// The host and stream forms, by their NVSHMEM names.
#pragma once

#include <span>

#include "tests/collectives/driver/step.hpp"

namespace heddle::test {

/// Every name of a collective that has a host or stream form.
std::span<const Named> host_names();

/// The first name that fits. Throws if there is none.
HostCall host_call_for(Kind kind, Form form, abi::Type type, abi::Operator op);

}  // namespace heddle::test
