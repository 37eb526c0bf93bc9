# All-reduce with a norm, dispatch and combine, and GridChannel. The references are those of heddle-perftest.
heddle_test_program(fused_test
  SOURCES experts_test.cpp grid_test.cpp kernels.cu norm_test.cpp ${PROJECT_SOURCE_DIR}/perftest/fused/expert_trial.cpp
  LIBRARIES heddle_test_main)
heddle_slow_to_build(fused_test)

set(small ${HEDDLE_SMALL_LIMITS} HEDDLE_WORLD_MAILBOX=0 HEDDLE_TEAM_MAILBOX=0)
heddle_test(NAME fused COMMAND fused_test PES 1 2 3 4 8 SAMPLE_PES 3 ENV HEDDLE_EMULATE=pcie TIMEOUT 400)
heddle_test(NAME fused.small COMMAND fused_test --gtest_filter=Norm.*:GridChannel.* PES 2 5 9 SAMPLE_PES 2 TIMEOUT 400
            ENV HEDDLE_EMULATE=nvswitch HEDDLE_FLAG_BITS=4 HEDDLE_TEST_SEED=2 ${small})
heddle_test(NAME fused.in_kernels COMMAND fused_test --gtest_filter=Norm.InKernels* PES 2 5 7 SAMPLE_PES 5 EMULATOR_ONLY
            ENV HEDDLE_EMULATE=nvswitch HEDDLE_FLAG_BITS=3 HEDDLE_TEST_SEED=6)
heddle_test(NAME fused.bulk COMMAND fused_test --gtest_filter=*.OnStreams PES 3 FULL_ONLY TIMEOUT 400
            ENV HEDDLE_ROUTE=bulk HEDDLE_TEST_SEED=3)
heddle_test(NAME fused.fabric COMMAND fused_test --gtest_filter=Norm.OnStreams PES 3 FULL_ONLY EMULATOR_ONLY TIMEOUT 400
            ENV HEDDLE_EMULATE=nvl72 HEDDLE_ROUTE=fabric HEDDLE_MAP_PEERS=off HEDDLE_TEST_SEED=4)
if(TARGET heddle_ucx)
  heddle_test(NAME fused.network.grid COMMAND fused_test --gtest_filter=GridChannel.* PES 5
              ENV HEDDLE_DOMAINS=2,1,2 UCX_TLS=tcp UCX_NET_DEVICES=lo HEDDLE_FLAG_BITS=3)
  foreach(domains 3,1 2,2)
    string(REPLACE "," "_" label ${domains})
    heddle_test(NAME fused.network.${label} COMMAND fused_test --gtest_filter=Norm.OnStreams:Experts.* PES 4 FULL_ONLY
                TIMEOUT 600 ENV HEDDLE_DOMAINS=${domains} UCX_TLS=tcp UCX_NET_DEVICES=lo HEDDLE_TEST_SEED=5)
  endforeach()
endif()

heddle_test_program(fused_mistakes SOURCES mistakes.cu LIBRARIES heddle_test_main)
heddle_test_program(fused_errors_test SOURCES errors_test.cpp LIBRARIES heddle_test_jobs GTest::gtest_main)
target_compile_definitions(fused_errors_test PRIVATE MISTAKES="$<TARGET_FILE:fused_mistakes>"
                                                     HAS_NETWORK=$<TARGET_EXISTS:heddle_ucx>)
add_dependencies(fused_errors_test fused_mistakes)
heddle_slow_to_build(fused_mistakes fused_errors_test)
heddle_test(NAME fused.errors COMMAND fused_errors_test TIMEOUT 300)

heddle_test_program(fused_plan_test
  SOURCES plan_test.cpp ${PROJECT_SOURCE_DIR}/host/fused/expert_layout.cpp ${PROJECT_SOURCE_DIR}/host/fused/norm_plan.cpp
          ${PROJECT_SOURCE_DIR}/host/streams/plan.cpp
  LIBRARIES heddle_runtime GTest::gtest_main)
heddle_test(NAME fused.plan COMMAND fused_plan_test NO_GPU_NEEDED)
