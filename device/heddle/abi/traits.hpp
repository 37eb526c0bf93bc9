// Type traits as `heddle::meta`. Only NVRTC takes libcu++'s, which pull in every narrow float's header and
// cost about two seconds a file.
#pragma once

#ifdef __CUDACC_RTC__
#include <cuda/std/type_traits>
#include <cuda/std/utility>
namespace heddle {
namespace meta = ::cuda::std;
}
#else
#include <type_traits>
#include <utility>
namespace heddle {
namespace meta = ::std;
}
#endif
