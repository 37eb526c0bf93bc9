// Kept for programs that include this path.
#pragma once

#include <heddle/routes/staging.cuh>
