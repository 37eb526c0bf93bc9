// Builds read this file as text, so it repeats the numbers. The compiler warns if they differ.
#pragma once

#include <heddle/nvshmem/version.h>

#ifndef HEDDLE_NVSHMEM_3_4_5
#define NVSHMEM_VENDOR_MAJOR_VERSION 3
#define NVSHMEM_VENDOR_MINOR_VERSION 9
#define NVSHMEM_VENDOR_PATCH_VERSION 1
#define NVSHMEM_VENDOR_PACKAGE_VERSION 0
#endif
