// A device function for another file's kernel, which takes relocatable device code.
#include "find.cuh"

__device__ void find_elsewhere(Findings* findings) { find(findings); }
