heddle_test_program(multimem_test SOURCES multimem_test.cu LIBRARIES heddle_test_main)
heddle_test(NAME multimem.forms COMMAND multimem_test PES 2 3 7 SAMPLE_PES 3)
