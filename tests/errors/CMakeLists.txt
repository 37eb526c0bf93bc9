# Programs that make mistakes, and the messages and exit codes that they must get.
add_library(errors_pes STATIC pes.cpp)
target_link_libraries(errors_pes PUBLIC heddle::heddle)

heddle_test_program(errors_program SOURCES kernels.cu mistakes.cpp LIBRARIES errors_pes)
heddle_test_program(errors_test
  SOURCES errors_test.cpp jobs.cpp judgement_test.cpp
  LIBRARIES heddle_test_jobs heddle_test_basics heddle_runtime heddle::heddle)
add_dependencies(errors_test errors_program)
heddle_slow_to_build(errors_program errors_test)

find_program(HEDDLE_MPIRUN NAMES mpirun.openmpi mpirun)
find_program(HEDDLE_HYDRA mpiexec.hydra)
set_property(SOURCE jobs.cpp PROPERTY COMPILE_DEFINITIONS
  MPIRUN="${HEDDLE_MPIRUN}" HYDRA="${HEDDLE_HYDRA}")
target_compile_options(errors_test PRIVATE -O0)

if(HEDDLE_EMULATOR)
  heddle_test_program(errors_failing_driver SOURCES failing_driver.cpp LIBRARIES errors_pes)
  target_include_directories(errors_failing_driver PRIVATE ${PROJECT_SOURCE_DIR}/emulator/include)
  add_dependencies(errors_test errors_failing_driver)
endif()

heddle_test(NAME errors COMMAND errors_test ENV HYDRA_IFACE=lo TIMEOUT 600)
