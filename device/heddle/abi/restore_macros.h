// The other half of hide_macros.h.

#ifndef __CUDACC_RTC__
HEDDLE_EVERYDAY_NAMES(HEDDLE_RESTORE_MACRO)
#endif
