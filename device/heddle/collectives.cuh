// The team collectives. Every thread of the group calls, with equal arguments, on every member of the team.
// On return this member's destination is complete and its source is free. A destination has to be ready only
// on the calling PE, and any collective may follow at once. One channel of a team runs one call at a time.
//
// Each has two forms:
//   name(group, team, dst, src, ..., options)     opens the channel, runs and closes it. `options` is an
//                                                 algorithm, Routes, a Policy of both, or Staging.
//   name(channel, sink, source, ..., algorithm)   runs on a Channel that stays open. A source may also be a
//                                                 function `T(size_t index)`, which may be asked twice, and a
//                                                 sink `void(size_t index, value)`, which is called once.
// Buffers are any memory if the members map each other. Whether those of a large message are symmetric must
// be the same on all. A small message costs one trip between the members; algorithms/ states the rest.
#pragma once

#include <heddle/collectives/alltoalls.cuh>
#include <heddle/collectives/alltoallv.cuh>
#include <heddle/collectives/barrier.cuh>
#include <heddle/collectives/broadcast.cuh>
#include <heddle/collectives/gather.cuh>
#include <heddle/collectives/reduce.cuh>
#include <heddle/collectives/tiles.cuh>
