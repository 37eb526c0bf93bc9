add_library(fabric_kernels OBJECT)
heddle_cuda_sources(fabric_kernels staged_kernels.cu word_kernels.cu)
target_link_libraries(fabric_kernels PUBLIC heddle_test_support)

heddle_test_program(fabric_test
  SOURCES lent_kernels.cu lent_test.cpp session_kernels.cu session_test.cpp staged_test.cpp words_test.cpp
          $<$<BOOL:${HEDDLE_EMULATOR}>:engines_test.cpp>
  LIBRARIES fabric_kernels heddle_test_main)
target_include_directories(fabric_test PRIVATE ${PROJECT_SOURCE_DIR}/emulator/include)

set(only_endpoints HEDDLE_EMULATE=nvl72 HEDDLE_ROUTE=fabric HEDDLE_MAP_PEERS=off)
heddle_test(NAME fabric.bulk COMMAND fabric_test PES 1 2 3 8 SAMPLE_PES 3 ENV HEDDLE_ROUTE=bulk)
heddle_test(NAME fabric.only_endpoints COMMAND fabric_test PES 1 2 3 8 SAMPLE_PES 3 EMULATOR_ONLY
            ENV ${only_endpoints})
# Whatever engine the machine has. Collectives take it only from the threshold on, so they are left out.
heddle_test(NAME fabric.native COMMAND fabric_test --gtest_filter=Session.*:Lent.* PES 2 GPU_ONLY)
heddle_test(NAME fabric.auto COMMAND fabric_test --gtest_filter=Engines.*:Lent.* PES 2 EMULATOR_ONLY
            ENV HEDDLE_EMULATE=nvl72)
heddle_test(NAME fabric.threshold COMMAND fabric_test --gtest_filter=Engines.Auto* PES 3 EMULATOR_ONLY
            ENV HEDDLE_EMULATE=nvl72 HEDDLE_FABRIC_THRESHOLD=64K)
heddle_test(NAME fabric.no_switch COMMAND fabric_test --gtest_filter=Engines.Auto* PES 2 EMULATOR_ONLY
            ENV HEDDLE_EMULATE=nvl72 HEDDLE_MULTICAST=off)
heddle_test(NAME fabric.deterministic COMMAND fabric_test --gtest_filter=Engines.CollectivesLet* PES 3 EMULATOR_ONLY
            ENV ${only_endpoints} HEDDLE_DETERMINISTIC=on)
heddle_test(NAME fabric.no_loans COMMAND fabric_test --gtest_filter=Engines.Lent* PES 2 EMULATOR_ONLY
            ENV HEDDLE_ROUTE=bulk NVSHMEM_TMA_POLICY=DISABLE)
heddle_test(NAME fabric.mapped_endpoints COMMAND fabric_test PES 3 EMULATOR_ONLY FULL_ONLY
            ENV HEDDLE_EMULATE=nvl72 HEDDLE_ROUTE=fabric)
# Without a multicast endpoint, and with a heap too large for counted writes: those forms run in software.
heddle_test(NAME fabric.plain_endpoints COMMAND fabric_test PES 2 5 SAMPLE_PES 2 EMULATOR_ONLY
            ENV ${only_endpoints} HEDDLE_EMULATE_FAIL=cuLogicalEndpointAddDevice HEDDLE_HEAP_LIMIT=300G)

if(HEDDLE_EMULATOR)
  heddle_test_program(fabric_misuse SOURCES misuse.cu LIBRARIES fabric_kernels heddle_test_support)
  heddle_test_program(fabric_misuse_test SOURCES misuse_test.cpp LIBRARIES heddle_test_jobs)
  target_compile_definitions(fabric_misuse_test PRIVATE MISUSE_PROGRAM="$<TARGET_FILE:fabric_misuse>")
  add_dependencies(fabric_misuse_test fabric_misuse)
  # A job that fails takes mpirun over a second to end.
  heddle_test(NAME fabric.misuse COMMAND fabric_misuse_test --gtest_filter=Misuse.*)
  heddle_test(NAME fabric.bad_arguments COMMAND fabric_misuse_test --gtest_filter=BadArguments.* FULL_ONLY)
endif()

# The collective suite, built with staging: a part of it in the sample, and all of it in the full run.
function(staged_suite route where)
  set(settings ${ARGN} HEDDLE_ROUTE=${route} HEDDLE_TEST_ROUTE=${route} ${HEDDLE_SMALL_LIMITS})
  heddle_test(NAME collectives.${route}.sample PES 3 ${where} ENV ${settings}
              COMMAND staged_collectives_test --gtest_filter=Route.*:RandomPrograms.*:Links.*)
  heddle_test(NAME collectives.${route} PES 2 4 ${where} FULL_ONLY TIMEOUT 600 ENV ${settings}
              COMMAND staged_collectives_test)
endfunction()
staged_suite(bulk "")
staged_suite(fabric EMULATOR_ONLY HEDDLE_EMULATE=nvl72 HEDDLE_MAP_PEERS=off)
