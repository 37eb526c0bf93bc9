// The team collectives. Every thread of the group calls, with equal arguments, on every member of the team.
// On return this member's destination is complete and its source is free. A destination has to be ready only
// on the calling PE, and any collective may follow at once. One channel of a team runs one call at a time.
#pragma once

#include <heddle/collectives/alltoalls.cuh>
#include <heddle/collectives/alltoallv.cuh>
#include <heddle/collectives/barrier.cuh>
#include <heddle/collectives/broadcast.cuh>
#include <heddle/collectives/gather.cuh>
#include <heddle/collectives/reduce.cuh>
