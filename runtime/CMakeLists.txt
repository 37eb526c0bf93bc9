add_library(heddle_runtime STATIC
  allocator.cpp
  backing.cpp
  capabilities.cpp
  context_scope.cpp
  driver.cpp
  endpoints.cpp
  gpu.cpp
  heap.cpp
  job.cpp
  lifecycle.cpp
  local_buffers.cpp
  multicast.cpp
  party.cpp
  quantities.cpp
  rendezvous.cpp
  resources.cpp
  routes.cpp
  session.cpp
  settings.cpp
  span.cpp
  state_blocks.cpp
  survey.cpp
  teams.cpp
  topology.cpp
  virtual_memory.cpp)
target_link_libraries(heddle_runtime
  PUBLIC heddle_bootstrap heddle_cuda_headers
  PRIVATE fmt::fmt PkgConfig::hwloc)
set_property(SOURCE driver.cpp APPEND PROPERTY COMPILE_DEFINITIONS HEDDLE_DRIVER_LIBRARY="${HEDDLE_DRIVER_LIBRARY}")

heddle_add_folders("*")
