// Kept for programs that include this path.
#pragma once

#include <heddle/core/wait.cuh>
