heddle_test_program(network_parts_test SOURCES parts_test.cpp LIBRARIES heddle_runtime GTest::gtest_main)
heddle_test(NAME network.parts COMMAND network_parts_test NO_GPU_NEEDED)
heddle_test_program(network_memory_test SOURCES copy_engine_test.cpp target_test.cpp
                    LIBRARIES heddle_runtime heddle_test_main)
heddle_test(NAME network.gpu_memory COMMAND network_memory_test PES 1)

if(NOT TARGET heddle_ucx)
  heddle_test(NAME network COMMAND sh -c "echo Skipped: built without UCX. && exit 77" NO_GPU_NEEDED)
  return()
endif()

set(loopback UCX_TLS=tcp UCX_NET_DEVICES=lo)

add_library(network_kernels STATIC)
heddle_cuda_sources(network_kernels kernels.cu)
target_link_libraries(network_kernels PUBLIC heddle_test_support)
heddle_test_program(network_test SOURCES route_test.cpp LIBRARIES network_kernels heddle_test_main)
heddle_test_program(network_cyclic_test SOURCES cyclic_test.cpp LIBRARIES network_kernels heddle_test_main)
heddle_test_program(two_levels_test SOURCES two_levels_test.cpp ../streams/trial.cpp
                    LIBRARIES network_kernels heddle_test_main)
heddle_test_program(network_peer SOURCES peer.cpp LIBRARIES network_kernels)
heddle_test_program(network_benchmark SOURCES benchmark.cpp LIBRARIES network_kernels heddle_runtime)

heddle_test(NAME network.route COMMAND network_test PES 3 ENV HEDDLE_DOMAINS=2,1 ${loopback})
# That runs under PMIx, and the namespaces below under a unique id.
set(few --gtest_filter=Domains.*:Signals.*)
if(TARGET heddle_mpi)
  heddle_test(NAME network.mpi COMMAND network_test ${few} PES 3
              ENV HEDDLE_BOOTSTRAP=mpi HEDDLE_DOMAINS=2,1 ${loopback} FULL_ONLY)
endif()
find_program(HEDDLE_HYDRA mpiexec.hydra)
if(HEDDLE_HYDRA)
  heddle_test(NAME network.pmi COMMAND ${HEDDLE_HYDRA} -n 3 $<TARGET_FILE:network_test> ${few}
              ENV HYDRA_IFACE=lo HEDDLE_DOMAINS=2,1 ${loopback} FULL_ONLY)
endif()
heddle_test(NAME network.benchmark COMMAND network_benchmark 2 PES 2 ENV HEDDLE_DOMAINS=1,1 ${loopback} FULL_ONLY)

# With HEDDLE_ALGORITHM=direct even the shortest messages take two levels.
foreach(domains 3,2,1,2 4,4)
  string(REPLACE "," "_" label ${domains})
  set(when "")
  if(domains STREQUAL "4,4")
    set(when FULL_ONLY)
  endif()
  heddle_test(NAME network.two_levels.${label} COMMAND two_levels_test --gtest_filter=TwoLevels.* PES 8 ${when}
              TIMEOUT 600 ENV HEDDLE_ALGORITHM=direct HEDDLE_DOMAINS=${domains} ${loopback})
  heddle_test(NAME network.shots.${label} COMMAND two_levels_test --gtest_filter=Shots.* PES 8 ${when}
              TIMEOUT 600 ENV HEDDLE_FLAG_BITS=3 HEDDLE_DOMAINS=${domains} ${loopback})
  heddle_test(NAME network.crossings.${label} ${when} EMULATOR_ONLY TIMEOUT 600 ENV HEDDLE_DOMAINS=${domains} ${loopback}
              COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/alone" "${PROJECT_SOURCE_DIR}/tests/launch" cpu 8 580
                      $<TARGET_FILE:two_levels_test> --gtest_filter=Loopback.*)
endforeach()

if(HEDDLE_EMULATOR AND ucx_VERSION VERSION_GREATER_EQUAL 1.17)
  heddle_test(NAME network.direct COMMAND sh -c "echo Skipped: TCP stands in for an adapter only up to UCX 1.16. && exit 77")
elseif(HEDDLE_EMULATOR)
  heddle_test_program(network_direct_test SOURCES direct_test.cpp LIBRARIES network_kernels heddle_test_main heddle_runtime)
  set(direct ENV HEDDLE_EMULATE_GPUDIRECT=on ${loopback})
  set(pair PES 2 ${direct} HEDDLE_DOMAINS=1,1)
  heddle_test(NAME network.direct COMMAND network_direct_test ${pair})
  heddle_test(NAME network.direct.shared_memory COMMAND network_direct_test FULL_ONLY ${pair} UCX_TLS=sm,tcp)
  heddle_test(NAME network.direct.off COMMAND network_direct_test --gtest_filter=*.Puts* ${pair} HEDDLE_GPUDIRECT=off)
  # The emulator's memory needs no flush, so only a flush that fails shows that it is made.
  foreach(calls Puts Gets)
    heddle_test(NAME network.direct.flushes.${calls} COMMAND network_direct_test --gtest_filter=*.${calls}*
                ${pair} HEDDLE_EMULATE_FAIL=cuFlushGPUDirectRDMAWrites,error=INVALID_VALUE)
    set_tests_properties(network.direct.flushes.${calls}.2pe PROPERTIES
                         PASS_REGULAR_EXPRESSION "proxy stopped: cuFlushGPUDirectRDMAWrites failed")
  endforeach()
  heddle_test(NAME network.direct.route COMMAND network_test PES 3 FULL_ONLY ${direct} HEDDLE_DOMAINS=2,1)
  heddle_test(NAME network.direct.api COMMAND api_test PES 4 FULL_ONLY TIMEOUT 600 ${direct} HEDDLE_DOMAINS=3,1)
  heddle_test(NAME network.direct.two_levels COMMAND two_levels_test --gtest_filter=TwoLevels.* PES 8 FULL_ONLY
              TIMEOUT 600 ${direct} HEDDLE_DOMAINS=3,2,3)
endif()

set(between_namespaces "${CMAKE_CURRENT_SOURCE_DIR}/namespaces" $<TARGET_FILE:network_peer>)
heddle_test(NAME network.namespaces COMMAND ${between_namespaces} run)
# These end kernels in mid-flight, which can wedge an MPS server.
heddle_test(NAME network.dead_peer COMMAND ${between_namespaces} kill EMULATOR_ONLY)
heddle_test(NAME network.cut_link COMMAND ${between_namespaces} cut-data EMULATOR_ONLY)
heddle_test(NAME network.cut_host COMMAND ${between_namespaces} cut-all EMULATOR_ONLY FULL_ONLY)
heddle_test(NAME network.outage COMMAND ${between_namespaces} outage ENV HEDDLE_LONGEST_OUTAGE=2min
            EMULATOR_ONLY FULL_ONLY)
heddle_test(NAME network.refused_import COMMAND ${between_namespaces} refused EMULATOR_ONLY
            ENV HEDDLE_EMULATE=nvl72 HEDDLE_EMULATE_FAIL=cuMemImportFromShareableHandle,error=NOT_PERMITTED)
set(by_counters "${CMAKE_CURRENT_SOURCE_DIR}/devices" $<TARGET_FILE:network_peer>)
heddle_test(NAME network.shared_memory COMMAND ${by_counters} memory)
heddle_test(NAME network.near_adapter COMMAND ${by_counters} adapter EMULATOR_ONLY)
heddle_test(NAME network.route.shared_memory COMMAND network_test PES 3
            ENV HEDDLE_DOMAINS=2,1 UCX_TLS=sm,tcp UCX_NET_DEVICES=lo)
heddle_test(NAME network.one_context COMMAND network_test ${few} PES 3 EMULATOR_ONLY
            ENV HEDDLE_EMULATE_FAIL=cuCtxCreate,error=DEVICE_UNAVAILABLE HEDDLE_DOMAINS=2,1 ${loopback})
set(no_atomics PES 3 EMULATOR_ONLY ENV HEDDLE_EMULATE=pcie HEDDLE_EMULATE_PEER_ATOMICS=off ${loopback})
heddle_test(NAME network.no_peer_atomics.api COMMAND api_test ${no_atomics})
heddle_test(NAME network.no_peer_atomics.soak COMMAND $<TARGET_FILE:soak> 100 FULL_ONLY ${no_atomics} ${HEDDLE_SMALL_LIMITS})

# The suites of the other folders, across domains.
set(limits "")
if(HEDDLE_EMULATOR)
  set(limits ${HEDDLE_SMALL_LIMITS})
endif()
foreach(domains 2,2 3,1 1,1,1,1)
  string(REPLACE "," "_" label ${domains})
  foreach(suite api collectives collective_types)
    set(when FULL_ONLY)
    if(domains STREQUAL "3,1" AND suite STREQUAL "api")
      set(when "")
    endif()
    heddle_test(NAME network.${suite}.${label} COMMAND ${suite}_test PES 4 TIMEOUT 1200 ${when}
                ENV HEDDLE_DOMAINS=${domains} ${loopback} ${limits})
  endforeach()
  set(across PES 4 FULL_ONLY ENV HEDDLE_DOMAINS=${domains} ${loopback} ${limits})
  heddle_test(NAME network.soak.${label} COMMAND $<TARGET_FILE:soak> 300 ${across})
  heddle_test(NAME network.linking.${label} COMMAND linking_test ${across})
  heddle_test(NAME network.names.${label} COMMAND collective_names_test EMULATOR_ONLY TIMEOUT 600 ${across})
endforeach()

# The suites take any HEDDLE_DOMAINS for a sign that the job has a network.
set(dealt_in_turn "${CMAKE_CURRENT_SOURCE_DIR}/cyclic")
set(cyclic PES 4 EMULATOR_ONLY TIMEOUT 1200 ENV HEDDLE_DOMAINS=4 ${loopback} ${limits})
heddle_test(NAME network.cyclic COMMAND ${dealt_in_turn} $<TARGET_FILE:network_cyclic_test> ${cyclic}
            HEDDLE_HEAP_LIMIT=68719476736)
foreach(suite api collectives)
  heddle_test(NAME network.${suite}.cyclic COMMAND ${dealt_in_turn} $<TARGET_FILE:${suite}_test> FULL_ONLY ${cyclic})
endforeach()

heddle_test(NAME network.collectives PES 4 ENV HEDDLE_DOMAINS=2,2 HEDDLE_TEST_ROUTE=network ${loopback} ${limits}
  COMMAND collectives_test --gtest_filter=Route.*:SameBits.*:Teams.OddPes:IrregularAlltoall.*)
