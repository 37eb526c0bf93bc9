add_library(heddle_runtime STATIC
  capabilities.cpp
  driver.cpp
  party.cpp
  quantities.cpp
  settings.cpp
  topology.cpp
  virtual_memory.cpp)
target_link_libraries(heddle_runtime
  PUBLIC heddle_bootstrap heddle_cuda_headers
  PRIVATE fmt::fmt PkgConfig::hwloc)
set_property(SOURCE driver.cpp APPEND PROPERTY COMPILE_DEFINITIONS HEDDLE_DRIVER_LIBRARY="${HEDDLE_DRIVER_LIBRARY}")

heddle_add_folders("*")
