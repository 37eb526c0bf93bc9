# Languages, flags and output folders. All of it is scoped to this directory, so none reaches a project
# that embeds Heddle.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# The build tree has the shape of an install, so the commands work in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN" "$ORIGIN/../lib")
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)

if(HEDDLE_EMULATOR)
  set(HEDDLE_DRIVER_LIBRARY libheddle_emulator.so)
  set(HEDDLE_IMEX_CHANNELS /dev/null)  # always there, so that the emulated driver is asked
else()
  set(HEDDLE_DRIVER_LIBRARY libcuda.so.1)
  set(HEDDLE_IMEX_CHANNELS /dev/nvidia-caps-imex-channels/channel*)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES "80-real;90-real;100" CACHE STRING "CUDA architectures")
  endif()
  enable_language(CUDA)
  # Debian 12's CMake 3.25.1 does not know that nvcc has C++20.
  if(NOT DEFINED CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  endif()
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_STANDARD_REQUIRED ON)
  set(CMAKE_CUDA_EXTENSIONS OFF)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
endif()

find_program(HEDDLE_CCACHE ccache)
if(HEDDLE_CCACHE AND PROJECT_IS_TOP_LEVEL)
  foreach(language CXX CUDA)
    if(NOT DEFINED CMAKE_${language}_COMPILER_LAUNCHER)
      set(CMAKE_${language}_COMPILER_LAUNCHER "${HEDDLE_CCACHE}")
    endif()
  endforeach()
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
if(HEDDLE_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Werror>"
                      "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings;-Xcompiler=-Werror>")
endif()

set(HEDDLE_SANITIZER_FLAGS "")
if(HEDDLE_SANITIZE)
  if(NOT HEDDLE_EMULATOR)
    message(FATAL_ERROR "HEDDLE_SANITIZE needs HEDDLE_EMULATOR=ON. On a GPU, use compute-sanitizer.")
  endif()
  set(HEDDLE_SANITIZER_FLAGS -fsanitize=address,undefined -fno-sanitize-recover=undefined -fno-omit-frame-pointer)
  # Instrumented code makes g++ report uninitialised values and overflows that are not there.
  add_compile_options(${HEDDLE_SANITIZER_FLAGS} -Wno-error)
  add_link_options(${HEDDLE_SANITIZER_FLAGS})
endif()

include_directories("${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/device" "${PROJECT_SOURCE_DIR}/host/include")
