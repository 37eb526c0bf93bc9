// One-sided calls from the host. A bad argument throws Error.
#pragma once

#include "host/api/site.hpp"
#include "host/kernels/one_sided_calls.hpp"

namespace heddle::host {

/// For init and finalize: the pinned memory through which the calls below pass results and pageable data.
void allocate_scratch();
void free_scratch() noexcept;

void transfer(const Site& site, const Transfer& transfer);
void put_value(const Site& site, const WordCall& call);
/// These two wait, also on a stream, and return the word's bits.
uint64_t get_value(const Site& site, const WordCall& call);
uint64_t atomic(const Site& site, const WordCall& call);
void wait_for_all(const Site& site, const WaitCall& call);
void quiet(const Site& site);

}  // namespace heddle::host
