add_library(streams_cases OBJECT collectives_test.cpp neighbours_test.cpp order_test.cpp pairs_test.cpp trial.cpp)
set_target_properties(streams_cases PROPERTIES UNITY_BUILD ON)
target_compile_options(streams_cases PRIVATE -O0)
target_compile_definitions(streams_cases PRIVATE STREAMS_TEST_EMULATED=$<BOOL:${HEDDLE_EMULATOR}>)
target_link_libraries(streams_cases PUBLIC heddle_test_main)
heddle_test_program(streams_test SOURCES kernels.cu LIBRARIES streams_cases heddle_test_main)

# With these a few kilobytes reach every algorithm, and take several pieces of scratch and of a lane.
set(small ${HEDDLE_SMALL_LIMITS} HEDDLE_PULL_LIMIT=8K HEDDLE_WORLD_MAILBOX=0 HEDDLE_TEAM_MAILBOX=0)
set(calls --gtest_filter=HostCollectives.*:Pairs.*)
heddle_test(NAME streams COMMAND streams_test PES 1 2 3 4 8 SAMPLE_PES 2 ENV HEDDLE_EMULATE=pcie TIMEOUT 300)
heddle_test(NAME streams.small COMMAND streams_test ${calls} PES 2 3 5 9 SAMPLE_PES 3 TIMEOUT 300
            ENV HEDDLE_EMULATE=pcie HEDDLE_FLAG_BITS=4 HEDDLE_TEST_SEED=2 ${small})
heddle_test(NAME streams.nvswitch COMMAND streams_test ${calls} PES 2 4 SAMPLE_PES 4 EMULATOR_ONLY TIMEOUT 300
            ENV HEDDLE_EMULATE=nvswitch HEDDLE_TEST_SEED=3 ${small})
set(large_teams streams_test --gtest_filter=HostCollectives.ShortCallsOfLargeTeams* TIMEOUT 600
    ENV HEDDLE_EMULATE_GPUS=72 HEDDLE_ONE_SHOT_LIMIT=256,8K,8K,8K)
heddle_test(NAME streams.large_teams COMMAND ${large_teams} HEDDLE_EMULATE=pcie HEDDLE_FLAG_BITS=4
            PES 13 33 SAMPLE_PES 13)
heddle_test(NAME streams.large_teams.nvswitch COMMAND ${large_teams} HEDDLE_EMULATE=nvswitch HEDDLE_TEST_SEED=2
            PES 16 72 FULL_ONLY EMULATOR_ONLY)
heddle_test(NAME streams.plain_edges COMMAND streams_test --gtest_filter=Neighbours.*Graph* PES 2 GPU_ONLY
            ENV HEDDLE_EARLY_LAUNCH=off)
heddle_test(NAME streams.bulk COMMAND streams_test ${calls} PES 3 FULL_ONLY TIMEOUT 300 ENV HEDDLE_ROUTE=bulk ${small})
heddle_test(NAME streams.fabric COMMAND streams_test --gtest_filter=HostCollectives.* PES 3 FULL_ONLY EMULATOR_ONLY
            ENV HEDDLE_EMULATE=nvl72 HEDDLE_ROUTE=fabric HEDDLE_MAP_PEERS=off ${small} TIMEOUT 300)
if(TARGET heddle_ucx)
  heddle_test(NAME streams.network COMMAND streams_test ${calls} PES 3 FULL_ONLY TIMEOUT 600
              ENV HEDDLE_DOMAINS=2,1 UCX_TLS=tcp UCX_NET_DEVICES=lo ${small})
endif()

heddle_test_program(plan_test SOURCES plan_test.cpp ${PROJECT_SOURCE_DIR}/host/streams/plan.cpp
                    LIBRARIES heddle_runtime GTest::gtest_main)
heddle_test(NAME streams.plan COMMAND plan_test NO_GPU_NEEDED)
