heddle_test_program(base_test SOURCES quantities_test.cpp LIBRARIES heddle_base GTest::gtest_main)
heddle_test(NAME base COMMAND base_test NO_GPU_NEEDED)
