// One of NVSHMEM's header paths.
#pragma once

#include <nvshmem.h>
