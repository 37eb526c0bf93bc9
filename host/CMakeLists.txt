# The host library. Each folder adds its sources to it.
add_library(heddle SHARED)
target_link_libraries(heddle PRIVATE heddle_runtime fmt::fmt)
if(HEDDLE_EMULATOR)
  target_link_libraries(heddle PRIVATE heddle_emulator)
else()
  target_link_libraries(heddle PRIVATE CUDA::cudart_static)
endif()
set_target_properties(heddle PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  CUDA_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  SOVERSION ${PROJECT_VERSION_MAJOR})
if(NOT HEDDLE_PYTHON)  # a wheel would hold a copy for each name
  set_property(TARGET heddle PROPERTY VERSION ${PROJECT_VERSION})
endif()
# It is never unloaded, since a thread of the control plane outlives finalize.
target_link_options(heddle PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined LINKER:-z,nodelete)

# What every binary with device code links for itself.
add_library(heddle_device STATIC api/load_hook.cpp)
target_link_libraries(heddle_device PRIVATE heddle)

heddle_add_folders("*")
heddle_compile_by_folder(heddle)
