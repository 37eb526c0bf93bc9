# heddle-emulate: the compile wrapper.
add_executable(heddle_emulator_compile compiler/main.cpp compiler/review.cpp compiler/rewrite.cpp compiler/tokens.cpp)
set_target_properties(heddle_emulator_compile PROPERTIES OUTPUT_NAME heddle-emulate)
# It reads megabytes for each CUDA file, so it is built for speed even in a sanitizer or debug build.
target_compile_options(heddle_emulator_compile PRIVATE -O2 -fno-sanitize=all)
target_link_options(heddle_emulator_compile PRIVATE -fno-sanitize=all)

# libheddle_emulator.so: stands in for both libcudart and libcuda.
add_library(heddle_emulator SHARED
  cudart/allocations.cpp
  cudart/capture.cpp
  cudart/copies.cpp
  cudart/devices.cpp
  cudart/errors.cpp
  cudart/graphs.cpp
  cudart/launch.cpp
  cudart/queue.cpp
  cudart/streams.cpp
  kernels/backoff.cpp
  kernels/barriers.cpp
  kernels/block.cpp
  kernels/coordinates.cpp
  kernels/device_calls.cpp
  kernels/fiber.cpp
  kernels/grid.cpp
  kernels/process.cpp
  kernels/shared_memory.cpp
  kernels/watchdog.cpp)
set_source_files_properties(kernels/coordinates.cpp PROPERTIES COMPILE_OPTIONS -g2)
target_include_directories(heddle_emulator PRIVATE include)
target_compile_options(heddle_emulator PRIVATE -fno-semantic-interposition)
target_link_libraries(heddle_emulator PRIVATE Boost::context Threads::Threads heddle_cuda_headers ${CMAKE_DL_LIBS})
# Its threads outlive any dlclose.
target_link_options(heddle_emulator PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
# Its symbols get a version, so that no caller binds to a real CUDA runtime that the process has, as with PyTorch.
target_link_options(heddle_emulator PRIVATE LINKER:--default-symver)
heddle_compile_by_folder(heddle_emulator heddle_emulator_compile)

add_subdirectory(machine)
target_link_libraries(heddle_emulator PRIVATE heddle_emulator_machine)
