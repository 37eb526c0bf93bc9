add_library(tile_kernels STATIC)
heddle_cuda_sources(tile_kernels kernels.cu nvshmem_kernels.cu older_names.cu)
target_link_libraries(tile_kernels PUBLIC heddle_test_support)
heddle_test_program(tiles_test SOURCES nvshmem_test.cpp tiles_test.cpp LIBRARIES tile_kernels heddle_test_main)
heddle_test_program(tile_refusals SOURCES refusals_test.cpp LIBRARIES tile_kernels heddle_test_jobs)
heddle_slow_to_build(tile_kernels tiles_test tile_refusals)

heddle_test(NAME tiles COMMAND tiles_test PES 1 2 3 8 SAMPLE_PES 3 ENV HEDDLE_EMULATE=pcie)
heddle_test(NAME tiles.nvswitch COMMAND tiles_test PES 2 3 8 SAMPLE_PES 3 EMULATOR_ONLY
            ENV HEDDLE_EMULATE=nvswitch HEDDLE_ROUTE=multimem HEDDLE_TEST_ROUTE=multimem)
heddle_test(NAME tiles.bulk COMMAND tiles_test --gtest_filter=StagedTiles.* PES 3
            ENV HEDDLE_ROUTE=bulk HEDDLE_TEST_ROUTE=bulk)
heddle_test(NAME tiles.fabric COMMAND tiles_test --gtest_filter=StagedTiles.* PES 3 EMULATOR_ONLY
            ENV HEDDLE_EMULATE=nvl72 HEDDLE_ROUTE=fabric HEDDLE_MAP_PEERS=off HEDDLE_TEST_ROUTE=fabric)
if(TARGET heddle_ucx)
  heddle_test(NAME tiles.network COMMAND tiles_test PES 3 TIMEOUT 300
              ENV HEDDLE_DOMAINS=2,1 UCX_TLS=tcp UCX_NET_DEVICES=lo HEDDLE_TEST_ROUTE=network)
  set(loopback UCX_TLS=tcp UCX_NET_DEVICES=lo)
  set(launch_alone "${PROJECT_SOURCE_DIR}/tests/network/alone" "${PROJECT_SOURCE_DIR}/tests/launch" cpu 8 280)
  foreach(domains 4,4 3,2,3)
    string(REPLACE "," "_" label ${domains})
    set(when "")
    if(domains STREQUAL "3,2,3")
      set(when FULL_ONLY)
    endif()
    heddle_test(NAME tiles.network.${label} COMMAND tiles_test --gtest_filter=Tiles.* PES 8 ${when} TIMEOUT 300
                ENV HEDDLE_DOMAINS=${domains} ${loopback})
    heddle_test(NAME tiles.network.crossings.${label} ${when} EMULATOR_ONLY TIMEOUT 300 ENV HEDDLE_DOMAINS=${domains} ${loopback}
                COMMAND ${launch_alone} $<TARGET_FILE:tiles_test> --gtest_filter=TilesOnLoopback.*)
  endforeach()
  heddle_test(NAME tiles.network.cyclic PES 4 FULL_ONLY EMULATOR_ONLY TIMEOUT 300 ENV HEDDLE_DOMAINS=4 ${loopback}
              COMMAND "${PROJECT_SOURCE_DIR}/tests/network/cyclic" $<TARGET_FILE:tiles_test> --gtest_filter=Tiles.*)
endif()
heddle_test(NAME tiles.refusals COMMAND tile_refusals)
