# The run's settings, data and launches. Needs CUDA's runtime but no job.
add_library(heddle_test_basics STATIC job.cpp)
target_include_directories(heddle_test_basics PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(heddle_test_basics PRIVATE HEDDLE_TEST_EMULATED=$<BOOL:${HEDDLE_EMULATOR}>)
target_link_libraries(heddle_test_basics PUBLIC heddle_cuda_headers)

# For a program with a main of its own.
add_library(heddle_test_support STATIC buffers.cpp elements.cpp pe.cpp teams.cpp)
target_link_libraries(heddle_test_support PUBLIC heddle_test_basics heddle::heddle)

# For a suite whose every process is a PE.
add_library(heddle_test_main STATIC main.cpp)
target_link_libraries(heddle_test_main PUBLIC heddle_test_support GTest::gtest)

# For a suite that starts jobs and checks how they end.
add_library(heddle_test_jobs STATIC child_job.cpp)
target_include_directories(heddle_test_jobs PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(heddle_test_jobs PRIVATE HEDDLE_RUN="${PROJECT_BINARY_DIR}/bin/heddle-run")
target_link_libraries(heddle_test_jobs PUBLIC heddle_cuda_headers GTest::gtest_main)
heddle_compile_by_folder(heddle_test_support)
