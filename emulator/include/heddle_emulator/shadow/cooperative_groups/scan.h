// Takes the place of the toolkit's header, which only nvcc can read.
#pragma once

#include "../cooperative_groups.h"
