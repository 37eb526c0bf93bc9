// Takes the place of the toolkit's header, which only nvcc can read.
#pragma once

#ifdef HEDDLE_EMULATOR_PRELUDE_HPP
#include "../groups.hpp"
#endif
