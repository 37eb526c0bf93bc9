# Heddle answers as the newest NVSHMEM that it stands for, and as 3.4.5 to a project that takes nothing so new.
include("${CMAKE_CURRENT_LIST_DIR}/Newest.cmake")
if(NOT PACKAGE_VERSION_COMPATIBLE)
  include("${CMAKE_CURRENT_LIST_DIR}/Oldest.cmake")
elseif(PACKAGE_FIND_VERSION VERSION_EQUAL 3.4.5)
  set(PACKAGE_VERSION_EXACT TRUE)  # only NVSHMEMConfig.cmake learns whether EXACT was asked for
endif()
