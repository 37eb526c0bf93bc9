// Packs: several elements in registers, which move as one access. For kernels that write their own loops.
// It is apart from <heddle/device.cuh>, so that a program's own `Pack` is never in the way.
#pragma once

#include <heddle/abi/hide_macros.h>
// The program's macros do not reach what follows.

#include <heddle/primitives/element_pack.cuh>

// The program's macros hold again from here on.
#include <heddle/abi/restore_macros.h>
