// One separately compiled piece of a program. part.cu is built several times, each under its own name.
#pragma once

/// What a part's kernel leaves in symmetric memory.
struct Findings {
  int my_pe;
  int inbox;
  int from_previous;  ///< what the previous PE had put into `inbox` when a barrier ended
};

/// Runs the part's kernel, and tells how much static shared memory it has. Returns a cudaError_t.
using Part = int(Findings* symmetric, int* shared_bytes);
