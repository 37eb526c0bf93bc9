if(NOT HEDDLE_EMULATOR)
  return()
endif()

heddle_test_program(emulator_test
  SOURCES faults_test.cu intrinsics_test.cu runtime_test.cu streams_test.cu threads_test.cu
  LIBRARIES GTest::gtest_main)
target_compile_options(emulator_test PRIVATE -UNDEBUG)
heddle_test(NAME emulator.calls COMMAND emulator_test)

get_property(wrapper GLOBAL PROPERTY HEDDLE_EMULATOR_WRAPPER)
get_property(options GLOBAL PROPERTY HEDDLE_EMULATOR_OPTIONS)
foreach(case syntax build diagnostics running gdb sanitizer)
  heddle_test(NAME emulator.${case}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/wrapper_test" ${case} "${PROJECT_BINARY_DIR}/lib"
            "${wrapper}" "${CMAKE_CXX_COMPILER}" ${options} ${HEDDLE_SANITIZER_FLAGS})
endforeach()
