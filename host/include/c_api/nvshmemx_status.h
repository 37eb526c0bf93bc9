// One of NVSHMEM's header paths.
#pragma once

#include <heddle/nvshmem.h>
