# Every outside library, found once. docs/install.md lists the packages.

find_package(Threads REQUIRED)
if(HEDDLE_EMULATOR)
  # It implements the signatures of CUDA 13.
  heddle_find_toolkit(13.0 REQUIRED)
  find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)
else()
  heddle_find_toolkit(12.8 REQUIRED)
endif()
find_package(fmt 9 REQUIRED)
find_package(CLI11 2 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2)

# Each of these three serves one plug-in, which is left out without it.
pkg_check_modules(pmix IMPORTED_TARGET pmix>=4)
pkg_check_modules(ucx IMPORTED_TARGET ucx)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)

# The toolkit's headers, for files that the host compiler builds.
heddle_toolkit_includes(toolkit_folders)
list(GET toolkit_folders 0 HEDDLE_CUDA_INCLUDE_DIR)
add_library(heddle_cuda_headers INTERFACE)
target_include_directories(heddle_cuda_headers SYSTEM INTERFACE "$<BUILD_INTERFACE:${toolkit_folders}>")
