# random_programs_test.cpp is part of the programs in tests/collectives, whose kernels it uses.
heddle_test_program(soak SOURCES soak.cpp soak_kernels.cu LIBRARIES heddle_test_support)
heddle_slow_to_build(soak)

heddle_test(NAME protocols.soak COMMAND soak 600 PES 2 4 8 SAMPLE_PES 4
            ENV HEDDLE_EMULATE=pcie HEDDLE_FLAG_BITS=3 ${HEDDLE_SMALL_LIMITS})
heddle_test(NAME protocols.soak.nvswitch COMMAND soak 600 PES 3 8 SAMPLE_PES 3 EMULATOR_ONLY
            ENV HEDDLE_EMULATE=nvswitch HEDDLE_FLAG_BITS=5 ${HEDDLE_SMALL_LIMITS})
heddle_test(NAME protocols.ten_million COMMAND soak 10000000 PES 4 GPU_ONLY FULL_ONLY
            ENV HEDDLE_FLAG_BITS=8 ${HEDDLE_SMALL_LIMITS} TIMEOUT 600)
