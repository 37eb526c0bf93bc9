# These read what nvcc emits, and run nothing.
if(HEDDLE_EMULATOR)
  return()
endif()
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

function(codegen_test name nvcc)
  heddle_test(NAME codegen.${name} COMMAND "${Python3_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py"
              ENV "HEDDLE_TEST_NVCC=${nvcc}" NO_GPU_NEEDED TIMEOUT 900)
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
