# The emulated machine: the driver API, device memory, and the instructions that reach other GPUs.
add_library(
  heddle_emulator_machine OBJECT
  model.cpp
  driver/call.cpp
  driver/devices.cpp
  driver/endpoints.cpp
  driver/entry_points.cpp
  driver/forwards.cpp
  driver/injection.cpp
  driver/multicast.cpp
  driver/virtual_memory.cpp
  instructions/arithmetic.cpp
  instructions/asynchronous.cpp
  instructions/block.cpp
  instructions/chains.cpp
  instructions/held_stores.cpp
  instructions/mbarriers.cpp
  instructions/memory.cpp
  instructions/multimem.cpp
  instructions/traffic.cpp
  instructions/transfers.cpp
  memory/address_space.cpp
  memory/file_exchange.cpp
  memory/memory_file.cpp
  memory/object.cpp)
target_include_directories(heddle_emulator_machine PRIVATE ${PROJECT_SOURCE_DIR}/emulator/include)
target_link_libraries(heddle_emulator_machine PRIVATE heddle_cuda_headers Threads::Threads)
target_compile_options(heddle_emulator_machine PRIVATE -fno-semantic-interposition)
set_target_properties(heddle_emulator_machine PROPERTIES CXX_VISIBILITY_PRESET default)
# As one unit it builds in a third of the time, and the hooks inline what they call.
set_target_properties(heddle_emulator_machine PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
