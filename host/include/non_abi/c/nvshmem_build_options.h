// One of NVSHMEM's header paths.
#pragma once

#include <non_abi/nvshmem_build_options.h>
