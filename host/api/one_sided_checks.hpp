// The host's checks of one-sided arguments. Each throws an Error that gives the values and the remedy.
#pragma once

#include "host/kernels/one_sided_calls.hpp"
#include "runtime/session.hpp"

namespace heddle::host {

void check(const runtime::Session& session, const Transfer& transfer);
void check(const runtime::Session& session, const WordCall& call);
void check(const runtime::Session& session, const WaitCall& call);

}  // namespace heddle::host
