// This process as a PE.
#pragma once

namespace heddle::test {

/// Initialises the library on the GPU that this PE's rank on its node gives. Without a GPU, says so and
/// returns false.
bool join_job();

/// False where endpoints are the only route: they carry collectives but no puts. Collective over the job.
bool puts_reach_every_pe();

}  // namespace heddle::test
