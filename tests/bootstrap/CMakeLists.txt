add_library(bootstrap_scenarios STATIC scenarios.cpp)
target_link_libraries(bootstrap_scenarios PUBLIC heddle_bootstrap)
heddle_test_program(bootstrap_peer SOURCES peer.cpp LIBRARIES bootstrap_scenarios)
heddle_test_program(bootstrap_test SOURCES jobs_test.cpp wire_test.cpp LIBRARIES heddle_bootstrap heddle_test_jobs)
add_dependencies(bootstrap_test bootstrap_peer)

# The tests skip what an empty path leaves out.
foreach(path mpirun hydra mpi_peer mpich_peer)
  set(${path} "")
endforeach()
find_program(HEDDLE_MPIRUN NAMES mpirun.openmpi mpirun)
find_program(HEDDLE_HYDRA mpiexec.hydra)
pkg_check_modules(mpich QUIET IMPORTED_TARGET mpich)
if(HEDDLE_MPIRUN AND TARGET heddle_pmix AND TARGET heddle_mpi)
  heddle_test_program(bootstrap_mpi_peer SOURCES mpi_peer.cpp LIBRARIES bootstrap_scenarios MPI::MPI_CXX)
  add_dependencies(bootstrap_test bootstrap_mpi_peer heddle_pmix heddle_mpi)
  set(mpirun "${HEDDLE_MPIRUN}")
  set(mpi_peer "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/bootstrap_mpi_peer")
endif()
if(HEDDLE_HYDRA)
  set(hydra "${HEDDLE_HYDRA}")
  if(mpich_FOUND)
    heddle_test_program(bootstrap_mpich_peer SOURCES mpi_peer.cpp LIBRARIES bootstrap_scenarios PkgConfig::mpich)
    target_compile_definitions(bootstrap_mpich_peer PRIVATE MPICH_SKIP_MPICXX)
    add_dependencies(bootstrap_test bootstrap_mpich_peer)
    set(mpich_peer "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/bootstrap_mpich_peer")
  endif()
endif()
set_property(SOURCE jobs_test.cpp PROPERTY COMPILE_DEFINITIONS
  PEER="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/bootstrap_peer" MPIRUN="${mpirun}" HYDRA="${hydra}"
  MPI_PEER="${mpi_peer}" MPICH_PEER="${mpich_peer}")

# Debian's MPICH runs on UCX, which is kept to this machine too.
heddle_test(NAME bootstrap COMMAND bootstrap_test ENV UCX_TLS=self,sm HYDRA_IFACE=lo NO_GPU_NEEDED TIMEOUT 300)
if(mpich_peer)
  heddle_test(NAME bootstrap.slurm ENV UCX_TLS=self,sm EMULATOR_ONLY FULL_ONLY
              COMMAND ${PROJECT_SOURCE_DIR}/tests/with-slurm ${CMAKE_CURRENT_SOURCE_DIR}/slurm
                      $<TARGET_FILE:bootstrap_peer> ${mpich_peer})
endif()
