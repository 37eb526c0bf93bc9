heddle_test_program(runtime_parts_test
  SOURCES abi_test.cpp cuda/placement_test.cpp memory/allocator_test.cpp memory/mailboxes_test.cpp
          settings/configuration_test.cpp settings/settings_test.cpp teams/meetings_test.cpp
  LIBRARIES heddle_runtime PkgConfig::hwloc GTest::gtest_main)
heddle_test(NAME runtime.parts COMMAND runtime_parts_test NO_GPU_NEEDED
            ENV "HEDDLE_TEST_SETTINGS_PAGE=${PROJECT_SOURCE_DIR}/docs/settings.md")

heddle_test_program(runtime_test
  SOURCES fixture.cpp lifecycle_test.cpp memory/heap_test.cpp read_state.cu teams/teams_test.cpp
  LIBRARIES heddle_test_main heddle_runtime)
target_compile_definitions(runtime_test PRIVATE HAS_NETWORK=$<TARGET_EXISTS:heddle_ucx>)
if(HEDDLE_EMULATOR)
  target_sources(runtime_test PRIVATE teams/routes_test.cpp)
  target_include_directories(runtime_test PRIVATE ${PROJECT_SOURCE_DIR}/emulator/include)
endif()
heddle_test(NAME runtime.job COMMAND runtime_test PES 1 2 3 4 8 SAMPLE_PES 4 TIMEOUT 300)
heddle_test(NAME runtime.no_launcher COMMAND runtime_test --gtest_filter=Heap.*:Teams.*:Objects.*)
foreach(machine pcie nvl72)
  heddle_test(NAME runtime.${machine} COMMAND runtime_test --gtest_filter=Heap.*:Teams.*:Objects.*:Leaks.*
              PES 3 ENV HEDDLE_EMULATE=${machine} EMULATOR_ONLY FULL_ONLY TIMEOUT 300)
endforeach()
heddle_test(NAME runtime.mailbox_sizes COMMAND runtime_test --gtest_filter=Mailboxes.ByDefault* PES 8)
heddle_test(NAME runtime.endpoints COMMAND runtime_test --gtest_filter=Endpoints.*:Leaks.NoDriver*:Multicast.ThePredefined*
            PES 3 ENV HEDDLE_EMULATE=nvl72 EMULATOR_ONLY)
heddle_test(NAME runtime.slots COMMAND runtime_test --gtest_filter=Slots.*
            PES 4 ENV HEDDLE_EMULATE_MULTICAST_SLOTS=5 EMULATOR_ONLY)
heddle_test(NAME runtime.slots_of_a_real_switch COMMAND runtime_test --gtest_filter=Slots.*
            PES 8 ENV HEDDLE_EMULATE_MULTICAST_SLOTS=128 EMULATOR_ONLY FULL_ONLY TIMEOUT 300)

if(MPI_CXX_FOUND)
  heddle_test_program(runtime_mpi SOURCES with_mpi.cpp LIBRARIES heddle_test_support MPI::MPI_CXX)
  heddle_test(NAME runtime.mpi COMMAND runtime_mpi PES 3)
endif()

find_program(HEDDLE_HYDRA mpiexec.hydra)
if(HEDDLE_HYDRA)
  heddle_test(NAME runtime.pmi COMMAND ${HEDDLE_HYDRA} -n 3 $<TARGET_FILE:runtime_test>
              --gtest_filter=Init.IsCounted*:Teams.Predefined* ENV HYDRA_IFACE=lo)
endif()

heddle_test_program(runtime_at_exit SOURCES at_exit.cpp LIBRARIES heddle_test_support)
heddle_test(NAME runtime.at_exit COMMAND runtime_at_exit PES 2)

heddle_test_program(runtime_scale SOURCES scale.cpp LIBRARIES heddle_test_support)
heddle_test(NAME runtime.scale COMMAND runtime_scale PES 8 GPU_ONLY)
heddle_test(NAME runtime.scale COMMAND runtime_scale PES 8 72 EMULATOR_ONLY FULL_ONLY TIMEOUT 600
            ENV HEDDLE_EMULATE=nvl72 HEDDLE_EMULATE_GPUS=72)
