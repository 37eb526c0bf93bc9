heddle_python_test(commands.run run_test.py NO_GPU_NEEDED)
heddle_python_test(commands.cc cc_test.py NO_GPU_NEEDED)
heddle_python_test(commands.info info_test.py NO_GPU_NEEDED)

if(HEDDLE_PERFTEST)
  heddle_python_test(commands.perftest "perftest_test.py;PerftestTest" TIMEOUT 600)
  heddle_python_test(commands.validate "perftest_test.py;ValidationTest" FULL_ONLY TIMEOUT 1200)
  heddle_python_test(commands.yardstick "perftest_test.py;YardstickTest" NO_GPU_NEEDED)

  heddle_test_program(perftest_parts_test SOURCES perftest_parts_test.cpp
                      LIBRARIES heddle_perftest_parts GTest::gtest_main)
  set_property(SOURCE perftest_parts_test.cpp APPEND PROPERTY COMPILE_OPTIONS -O0)
  heddle_test(NAME commands.perftest_parts COMMAND perftest_parts_test --gtest_filter=-*OnDevice* NO_GPU_NEEDED)
  heddle_test(NAME commands.perftest_check COMMAND perftest_parts_test --gtest_filter=*OnDevice*)

  # Built and not run, as its rows go up to 64 MiB. nvcc takes a minute over it, so there only on request.
  if(MPI_CXX_FOUND)
    heddle_test_program(yardstick SOURCES "${PROJECT_SOURCE_DIR}/perftest/yardstick/yardstick.cu"
                        LIBRARIES heddle::heddle MPI::MPI_CXX)
    if(NOT HEDDLE_EMULATOR)
      set_property(TARGET yardstick PROPERTY EXCLUDE_FROM_ALL ON)
    endif()
    # For clang-tidy, which reads what the emulator's build could compile. race.py builds them.
    add_library(race_twins OBJECT EXCLUDE_FROM_ALL)
    heddle_cuda_sources(race_twins "${PROJECT_SOURCE_DIR}/perftest/yardstick/twins/heddle.cu"
                        "${PROJECT_SOURCE_DIR}/perftest/yardstick/twins/bare.cu"
                        "${PROJECT_SOURCE_DIR}/perftest/yardstick/single_words.cu")
    target_link_libraries(race_twins PRIVATE heddle::heddle MPI::MPI_CXX)
  endif()
endif()
