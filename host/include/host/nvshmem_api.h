// One of NVSHMEM's header paths. Each gives the whole API.
#pragma once

#include <nvshmem.h>
