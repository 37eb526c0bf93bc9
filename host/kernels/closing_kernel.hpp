// The kernel with which a job that is being ended closes its context. A failed assert ends all kernels of the
// context and makes every later launch fail, and unlike a trap it spares the other clients of MPS.
#pragma once

struct CUstream_st;

namespace heddle::host {

void load_closing_kernel();
void launch_closing_kernel(CUstream_st* stream);

}  // namespace heddle::host
