# Building CUDA files for a GPU or the emulator. Installed too, for projects that use Heddle.

# heddle_find_toolkit(<argument of find_package>...). In a project that requires 3.25, Debian 12's CMake 3.25.1
# fails on a toolkit without nvToolsExt, which CUDA 12.9 dropped.
macro(heddle_find_toolkit)
  set(heddle_required_cmake "${CMAKE_MINIMUM_REQUIRED_VERSION}")
  if(CMAKE_VERSION VERSION_LESS 3.26)
    set(CMAKE_MINIMUM_REQUIRED_VERSION 3.24)
  endif()
  find_package(CUDAToolkit ${ARGN})
  set(CMAKE_MINIMUM_REQUIRED_VERSION "${heddle_required_cmake}")
endmacro()

# heddle_toolkit_includes(<variable>): the toolkit's header folders. Since CUDA 13, CCCL has its own.
function(heddle_toolkit_includes variable)
  list(GET CUDAToolkit_INCLUDE_DIRS 0 folders)
  if(EXISTS "${folders}/cccl")
    list(APPEND folders "${folders}/cccl")
  endif()
  set(${variable} "${folders}" PARENT_SCOPE)
endfunction()

# heddle_use_emulator(<wrapper> <include folder>): makes heddle_cuda_sources build for the emulator.
function(heddle_use_emulator wrapper includes)
  heddle_toolkit_includes(toolkit)
  list(TRANSFORM toolkit PREPEND -isystem)
  set_property(GLOBAL PROPERTY HEDDLE_EMULATOR_WRAPPER "${wrapper}")
  # Emulated kernels build much faster at -O1, and their speed is not a measure of anything.
  set_property(GLOBAL PROPERTY HEDDLE_EMULATOR_OPTIONS
    "$<$<NOT:$<CONFIG:Debug>>:-O1>" "-I${includes}" "-I${includes}/heddle_emulator/shadow" ${toolkit})
endfunction()

# heddle_cuda_sources(<target> <file.cu>...)
#
# Adds CUDA files to a target: nvcc builds them for a GPU, the host compiler for the emulator. There the
# emulator's wrapper is a compiler launcher, so compile_commands.json names the compiler and tools can use it.
function(heddle_cuda_sources target)
  set(files "")
  foreach(file IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH file NORMALIZE)
    list(APPEND files "${file}")
  endforeach()
  target_sources(${target} PRIVATE ${files})

  get_property(wrapper GLOBAL PROPERTY HEDDLE_EMULATOR_WRAPPER)
  if(NOT wrapper)
    return()
  endif()
  get_property(options GLOBAL PROPERTY HEDDLE_EMULATOR_OPTIONS)
  set_property(SOURCE ${files} TARGET_DIRECTORY ${target} PROPERTY LANGUAGE CXX)
  set_property(SOURCE ${files} TARGET_DIRECTORY ${target} APPEND PROPERTY COMPILE_OPTIONS ${options})
  set_property(SOURCE ${files} TARGET_DIRECTORY ${target} APPEND PROPERTY OBJECT_DEPENDS "${wrapper}")
  if(TARGET heddle_emulator_compile)
    add_dependencies(${target} heddle_emulator_compile)
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES heddle_emulator)
    get_property(type TARGET ${target} PROPERTY TYPE)
    if(type STREQUAL "STATIC_LIBRARY")
      set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES heddle_emulator)
    endif()
  endif()
  get_property(launcher TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER)
  if(NOT wrapper IN_LIST launcher)
    set_property(TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER ${CMAKE_CROSSCOMPILING_EMULATOR} "${wrapper}" ${launcher})
  endif()
endfunction()
