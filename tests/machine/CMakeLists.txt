# The emulated machine on its own: what it computes, and all that it refuses.
if(NOT HEDDLE_EMULATOR)
  return()
endif()

heddle_test_program(machine_test
  SOURCES asynchronous_test.cpp bench.cpp driver_test.cpp kernel.cu main.cpp memory_test.cpp sharing_test.cpp
  LIBRARIES heddle_emulator GTest::gtest)
target_include_directories(machine_test PRIVATE ${PROJECT_SOURCE_DIR}/emulator/include)
target_compile_options(machine_test PRIVATE -O0)
heddle_test(NAME machine COMMAND machine_test)
