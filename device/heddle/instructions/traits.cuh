// Kept for programs that include this path.
#pragma once

#include <heddle/abi/traits.hpp>
