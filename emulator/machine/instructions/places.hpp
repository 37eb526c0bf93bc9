// Turns what an instruction names into the memory that it touches, and refuses what is not there.
#pragma once

#include <cstdint>

#include "emulator/machine/instructions/refusal.hpp"
#include "emulator/machine/memory/address_space.hpp"

namespace heddle::emulator::machine {

/// A unicast address, resolved.
struct Place {
  char* canonical;
  int remote_device;  ///< negative if the memory is the issuing PE's own
};

/// `issuer` is negative on the host.
inline Place place_of(const char* instruction, const void* address, int issuer, bool writes) {
  const Mapping* mapping = mapping_at(address);
  if (mapping == nullptr) return {const_cast<char*>(static_cast<const char*>(address)), -1};
  check(!mapping->multicast, Trap::address, instruction, "a plain access to the multicast address ", address,
        ", which only multimem instructions may use");
  check(issuer < 0 || (writes ? mapping->writers : mapping->readers)[issuer], Trap::address, instruction,
        "device ", issuer, " has no such access to ", address, "; see cuMemSetAccess");
  const bool remote = issuer >= 0 && (mapping->foreign || mapping->device != issuer);
  return {mapping->canonical + mapping->offset_of(address), remote ? mapping->device : -1};
}

inline const Mapping& multicast_mapping(const char* instruction, const void* address, int issuer,
                                        bool writes) {
  const Mapping* mapping = mapping_at(address);
  check(mapping != nullptr && mapping->multicast, Trap::address, instruction, address,
        " is not a multicast address");
  check((writes ? mapping->writers : mapping->readers)[issuer], Trap::address, instruction, "device ", issuer,
        " has no such access to ", address, "; see cuMemSetAccess");
  return *mapping;
}

inline char* bound_replica(const char* instruction, const Object& object, int member, uint64_t offset) {
  char* replica = offset < object.properties().bytes ? object.replica(member, offset) : nullptr;
  if (replica == nullptr) {
    refuse(Trap::address, instruction, "offset ", offset, " is not bound on device ",
           object.device_of(member));
  }
  return replica;
}

}  // namespace heddle::emulator::machine
