set(staging_bytes 4096)

# add_part(<name> <library type> [<definition>...]): builds part.cu as linking_<name>, with <name>_part in it.
function(add_part name type)
  add_library(linking_${name} ${type})
  heddle_cuda_sources(linking_${name} part.cu)
  target_compile_definitions(linking_${name} PRIVATE PART=${name}_part ${ARGN})
  target_link_libraries(linking_${name} PRIVATE heddle::heddle)
endfunction()

add_part(plain OBJECT MOVES_DATA)
add_part(staged OBJECT MOVES_DATA HEDDLE_STAGING_BYTES=${staging_bytes})
add_part(linked SHARED)
add_part(late MODULE CALLS_ELSEWHERE)
heddle_cuda_sources(linking_late elsewhere.cu)
set_target_properties(linking_late PROPERTIES CUDA_SEPARABLE_COMPILATION ON)

heddle_test_program(linking_test SOURCES linking_test.cpp
  LIBRARIES linking_plain linking_staged linking_linked heddle_test_main ${CMAKE_DL_LIBS})
target_compile_definitions(linking_test PRIVATE STAGING_BYTES=${staging_bytes}
                           LATE_OBJECT="$<TARGET_FILE:linking_late>")
add_dependencies(linking_test linking_late)
heddle_test(NAME linking COMMAND linking_test PES 1 2 3 SAMPLE_PES 2)

if(NOT HEDDLE_EMULATOR AND TARGET CUDA::nvrtc)
  heddle_test_program(nvrtc_test SOURCES nvrtc_test.cpp LIBRARIES heddle_test_main CUDA::nvrtc ${CMAKE_DL_LIBS})
  heddle_test_program(nvrtc_compiles SOURCES nvrtc_compiles.cpp LIBRARIES heddle_test_support CUDA::nvrtc)
  set(folders HEDDLE_TEST_SOURCE_DIR=${PROJECT_SOURCE_DIR} HEDDLE_TEST_CUDA_INCLUDE_DIR=${HEDDLE_CUDA_INCLUDE_DIR})
  heddle_test(NAME linking.nvrtc COMMAND nvrtc_test PES 2 ENV ${folders})
  heddle_test(NAME linking.nvrtc_compiles COMMAND nvrtc_compiles NO_GPU_NEEDED ENV ${folders})
endif()
