# HEDDLE_TRACE: whole jobs and the files that they leave, and the parts that match and time events.
heddle_test_program(traced_program SOURCES traced_program.cu untraced_kernel.cu LIBRARIES heddle::heddle heddle_test_basics)
heddle_slow_to_build(traced_program)
heddle_python_test(trace.jobs trace_test.py TIMEOUT 300)

heddle_test_program(trace_parts_test SOURCES parts_test.cpp LIBRARIES heddle_runtime GTest::gtest_main)
heddle_test(NAME trace.parts COMMAND trace_parts_test NO_GPU_NEEDED)
