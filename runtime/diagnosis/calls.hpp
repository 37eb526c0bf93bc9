// Device calls in words.
#pragma once

#include <heddle/abi/call.hpp>
#include <string>

namespace heddle::runtime::diagnosis {

bool is_collective(abi::Kind kind);
/// Whether a collective moves data.
bool has_payload(abi::Kind kind);

const char* name_of(abi::Algorithm algorithm);
const char* name_of(abi::Route route);
const char* name_of(abi::Operator op);
/// Such as "at block scope".
const char* name_of(abi::Scope scope);
/// "NVSHMEM_TEAM_WORLD" or "team 9".
std::string name_team(int handle);
/// Such as "broadcast(NVSHMEM_TEAM_WORLD, count=16, type=float, root=1) at block scope".
std::string name_call(const abi::Call& call, int team);

}  // namespace heddle::runtime::diagnosis
