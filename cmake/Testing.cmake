# How test programs are built and registered. docs/testing.md says how to run them.

find_package(GTest REQUIRED)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

# heddle_test_program(<name> SOURCES <file>... [LIBRARIES <library>...]): builds bin/<name>.
function(heddle_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  set(cuda_files ${arg_SOURCES})
  list(FILTER cuda_files INCLUDE REGEX "\\.cu$")
  list(FILTER arg_SOURCES EXCLUDE REGEX "\\.cu$")
  add_executable(${name} ${arg_SOURCES})
  heddle_compile_by_folder(${name})
  if(cuda_files)
    heddle_cuda_sources(${name} ${cuda_files})
  endif()
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} heddle_cuda_headers)
  if(HEDDLE_SANITIZE AND arg_LIBRARIES MATCHES "::(MPI_CXX|mpich)")
    target_sources(${name} PRIVATE "${PROJECT_SOURCE_DIR}/tests/whole_stacks.cpp")
  endif()
endfunction()

# heddle_test(NAME <name> COMMAND <target or program> <argument>...
#             [PES <n>...]         one test, <name>.<n>pe, under mpirun for each; without it the command runs alone
#             [SAMPLE_PES <n>...]  those of PES that the default run takes (all, if left out)
#             [ENV <NAME=value>...] [TIMEOUT <seconds>]
#             [FULL_ONLY]          only for scripts/test --full
#             [EMULATOR_ONLY] [GPU_ONLY]
#             [NO_GPU_NEEDED])     in the cuda build, also runs on a machine without a GPU
# Exit status 77 means skipped.
function(heddle_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg "FULL_ONLY;EMULATOR_ONLY;GPU_ONLY;NO_GPU_NEEDED" "NAME;TIMEOUT"
                        "COMMAND;PES;SAMPLE_PES;ENV")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_NAME OR NOT arg_COMMAND)
    message(FATAL_ERROR "heddle_test needs NAME and COMMAND, and does not know: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if((arg_EMULATOR_ONLY AND NOT HEDDLE_EMULATOR) OR (arg_GPU_ONLY AND HEDDLE_EMULATOR))
    return()
  endif()
  list(POP_FRONT arg_COMMAND program)
  if(TARGET "${program}")
    set(program ${CMAKE_CROSSCOMPILING_EMULATOR} "$<TARGET_FILE:${program}>")
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 120)
  endif()
  if(HEDDLE_SANITIZE)
    math(EXPR arg_TIMEOUT "${arg_TIMEOUT} * 5")
    # hwloc's plug-ins leak and are then unloaded, so no suppression can name them. It works without them.
    list(APPEND arg_ENV HWLOC_PLUGINS_PATH=/nonexistent)
  endif()
  # The launcher's own limit comes first, so that it can stop the PEs in order.
  math(EXPR last_resort "${arg_TIMEOUT} + 40")
  set(device cpu)
  if(NOT HEDDLE_EMULATOR AND NOT arg_NO_GPU_NEEDED)
    set(device gpu)
  endif()
  if(NOT arg_PES)
    set(arg_PES alone)
  endif()

  foreach(pes IN LISTS arg_PES)
    set(name "${arg_NAME}")
    if(NOT pes STREQUAL "alone")
      string(APPEND name ".${pes}pe")
    endif()
    set(label sample)
    if(arg_FULL_ONLY OR (arg_SAMPLE_PES AND NOT pes IN_LIST arg_SAMPLE_PES))
      set(label full)
    endif()
    add_test(NAME "${name}" COMMAND "${PROJECT_SOURCE_DIR}/tests/launch" ${device} ${pes} ${arg_TIMEOUT}
                                    ${program} ${arg_COMMAND})
    set_tests_properties("${name}" PROPERTIES
      LABELS "${label}" ENVIRONMENT "${arg_ENV}" SKIP_RETURN_CODE 77 TIMEOUT ${last_resort})
    if(device STREQUAL "gpu")
      set_tests_properties("${name}" PROPERTIES RESOURCE_LOCK gpu)
    endif()
  endforeach()
endfunction()

# heddle_python_test(<name> <file.py>[;<test class>] <option of heddle_test>...): tests that drive commands.
function(heddle_python_test name script)
  heddle_test(NAME ${name} COMMAND "${Python3_EXECUTABLE}" -B ${CMAKE_CURRENT_SOURCE_DIR}/${script} -v ${ARGN}
              ENV "HEDDLE_TEST_BUILD=${PROJECT_BINARY_DIR}" "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/commands")
endfunction()
