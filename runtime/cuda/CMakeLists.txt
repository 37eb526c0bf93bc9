target_sources(heddle_runtime PRIVATE
  adapters.cpp capabilities.cpp context_scope.cpp driver.cpp gpu.cpp pinned_memory.cpp state_blocks.cpp
  topology.cpp virtual_memory.cpp)
set_property(SOURCE driver.cpp TARGET_DIRECTORY heddle_runtime APPEND PROPERTY
  COMPILE_DEFINITIONS HEDDLE_DRIVER_LIBRARY="${HEDDLE_DRIVER_LIBRARY}" HEDDLE_IMEX_CHANNELS="${HEDDLE_IMEX_CHANNELS}")
