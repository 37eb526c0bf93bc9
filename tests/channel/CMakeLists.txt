heddle_test_program(channel_test
  SOURCES channel_test.cpp algorithms_test.cpp
          channel_kernels.cu named_kernels.cu chosen_kernels.cu file_policy_kernels.cu
  LIBRARIES heddle_test_main)
set_property(SOURCE channel_test.cpp algorithms_test.cpp APPEND PROPERTY COMPILE_OPTIONS -O0)
set_property(SOURCE file_policy_kernels.cu APPEND PROPERTY COMPILE_DEFINITIONS
  HEDDLE_FILE_ROUTES=peer HEDDLE_FILE_ALGORITHM=OneShot)

heddle_test(NAME channel COMMAND channel_test PES 1 2 3 5 8 SAMPLE_PES 3 ENV HEDDLE_EMULATE=pcie TIMEOUT 300)
heddle_test(NAME channel.nvswitch COMMAND channel_test PES 1 2 3 5 8 SAMPLE_PES 2 EMULATOR_ONLY
            ENV HEDDLE_EMULATE=nvswitch HEDDLE_ROUTE=multimem TIMEOUT 300)
heddle_test(NAME channel.least_mailbox COMMAND channel_test PES 2 3 5 SAMPLE_PES 3 TIMEOUT 300
            ENV HEDDLE_FLAG_BITS=3 HEDDLE_WORLD_MAILBOX=0 HEDDLE_TEAM_MAILBOX=0)
heddle_test(NAME channel.large_team COMMAND channel_test --gtest_filter=Named.*Shot:AnyMemory.*:ReduceToRoot.* PES 10
            FULL_ONLY TIMEOUT 600 ENV HEDDLE_EMULATE=pcie HEDDLE_EMULATE_GPUS=10)
heddle_test(NAME channel.small_heap COMMAND channel_test --gtest_filter=ReversedTeam.* PES 2
            ENV HEDDLE_HEAP_LIMIT=1G)
heddle_test(NAME channel.bulk COMMAND channel_test --gtest_filter=Staged.* PES 2 3 SAMPLE_PES 3
            ENV HEDDLE_ROUTE=bulk)
heddle_test(NAME channel.fabric COMMAND channel_test --gtest_filter=Staged.* PES 2 3 SAMPLE_PES 3 EMULATOR_ONLY
            ENV HEDDLE_EMULATE=nvl72 HEDDLE_ROUTE=fabric HEDDLE_MAP_PEERS=off)
if(TARGET heddle_ucx)
  heddle_test(NAME channel.network COMMAND channel_test --gtest_filter=SplitBarrier.*:Values.*:ReduceToRoot.*:AnyMemory.*:Held.* PES 3
              ENV HEDDLE_DOMAINS=2,1 UCX_TLS=tcp UCX_NET_DEVICES=lo)
  heddle_test(NAME channel.network.least_mailbox COMMAND channel_test --gtest_filter=Values.*:AnyMemory.* PES 6
              ENV HEDDLE_DOMAINS=3,1,2 UCX_TLS=tcp UCX_NET_DEVICES=lo HEDDLE_FLAG_BITS=3 HEDDLE_WORLD_MAILBOX=0
                  HEDDLE_TEAM_MAILBOX=0)
endif()
