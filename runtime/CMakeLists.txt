# The job's life cycle. Each folder adds its sources to this library.
add_library(heddle_runtime STATIC job.cpp lifecycle.cpp resources.cpp session.cpp unwinding.cpp)
target_link_libraries(heddle_runtime
  PUBLIC heddle_bootstrap heddle_cuda_headers
  PRIVATE fmt::fmt PkgConfig::hwloc)

heddle_add_folders("*")
heddle_compile_by_folder(heddle_runtime)
