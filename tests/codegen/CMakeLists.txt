# These read what nvcc emits, and run nothing.
if(HEDDLE_EMULATOR)
  return()
endif()
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

# codegen_test(<name>[.<variant>] <nvcc> <option of heddle_test>...) runs <name>_test.py.
function(codegen_test name nvcc)
  cmake_path(GET name STEM script)
  heddle_test(NAME codegen.${name} COMMAND "${Python3_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/${script}_test.py"
              ENV "HEDDLE_TEST_NVCC=${nvcc}" NO_GPU_NEEDED TIMEOUT 1800 ${ARGN})
endfunction()

codegen_test(multimem "${CMAKE_CUDA_COMPILER}")
codegen_test(collectives "${CMAKE_CUDA_COMPILER}")
codegen_test(fences "${CMAKE_CUDA_COMPILER}")
codegen_test(stream_fences "${CMAKE_CUDA_COMPILER}")
codegen_test(footprint "${CMAKE_CUDA_COMPILER}")
codegen_test(lending "${CMAKE_CUDA_COMPILER}")
codegen_test(clang "${CMAKE_CUDA_COMPILER}")
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 13.3)
  codegen_test(fabric "${CMAKE_CUDA_COMPILER}")
else()
  codegen_test(fabric "${PROJECT_SOURCE_DIR}/build/cuda-13.3/nvidia/cu13/bin/nvcc")
endif()
set(newest_nvcc "${PROJECT_SOURCE_DIR}/build/cuda-13.5/nvidia/cu13/bin/nvcc")
codegen_test(fabric.newest "${newest_nvcc}" FULL_ONLY)
codegen_test(stream_stacks "${newest_nvcc}" FULL_ONLY)
