// What each collective must do, stated one element at a time on the host.
#pragma once

#include <vector>

#include "tests/collectives/driver/case.hpp"

namespace heddle::test {

/// In elements, equal on all members.
size_t source_count(const Case& c);
size_t destination_count(const Case& c);

/// An element of the source of team rank `rank`.
Bits source_element(const Case& c, int rank, size_t index, uint64_t round);
void write_source(const Case& c, int rank, uint64_t round, unsigned char* src);
/// Writes what the call leaves on team rank `rank`, and skips the elements that it must not touch.
void write_result(const Case& c, int rank, uint64_t round, unsigned char* dst);

/// An alltoallv's table has a row of size_t for each member of heddle::Splits. Counts run from 0 to
/// `c.count`.
inline constexpr size_t kTableRows = 4;
void write_table(const Case& c, int rank, uint64_t round, bool with_outputs, unsigned char* table);

}  // namespace heddle::test
