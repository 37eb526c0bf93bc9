heddle_test_program(reduce_copy_test
  SOURCES reduce_copy_test.cpp batch.cpp packs_test.cu sides.cu types.cu
  LIBRARIES heddle_test_main)

heddle_test(NAME reduce_copy COMMAND reduce_copy_test PES 1 2 3 8 SAMPLE_PES 3 TIMEOUT 400)
