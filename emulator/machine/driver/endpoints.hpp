// Logical endpoints by id, for the fabric instructions.
#pragma once

#include <cstdint>

#include "emulator/machine/memory/object.hpp"

namespace heddle::emulator::machine {

struct EndpointView {
  const Object* object;  ///< null if the id names no endpoint
  bool ready;            ///< cuLogicalEndpointQuery has said so
};

EndpointView endpoint_with_id(uint32_t id);

}  // namespace heddle::emulator::machine
