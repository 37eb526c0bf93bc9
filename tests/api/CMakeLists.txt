enable_language(C)

add_library(api_calls STATIC)
heddle_cuda_sources(api_calls later_calls.cu team_calls.cu transfer_calls.cu word_calls.cu)
target_link_libraries(api_calls PUBLIC heddle_test_support)

heddle_test_program(api_refusals SOURCES refusals_test.cpp LIBRARIES api_calls heddle_test_jobs)
heddle_test(NAME api.refusals COMMAND api_refusals)

heddle_test_program(api_test
  SOURCES later_test.cpp own_memory_test.cpp streams_test.cpp teams_test.cpp transfers_test.cpp words_test.cpp
  LIBRARIES api_calls heddle_test_main)
heddle_test(NAME api COMMAND api_test PES 1 2 3 4 8 SAMPLE_PES 3)
heddle_test(NAME api.calls_first COMMAND api_test --gtest_filter=Streams.FirstCallsComplete* PES 2)
heddle_test(NAME api.capture_first COMMAND api_test --gtest_filter=Streams.FirstCallsCanBeCaptured* PES 2)

# names.txt lists the functions of NVSHMEM 3.4.5 and 3.9.1 but for their templates, and the complex reductions, each
# with the side that calls it.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS names.txt)
file(STRINGS names.txt names)
list(TRANSFORM names REPLACE "^(.*) host$" "HOST(\\1)")
list(TRANSFORM names REPLACE "^(.*) both$" "BOTH(\\1)")
list(TRANSFORM names REPLACE "^(.*) device$" "DEVICE(\\1)")
list(TRANSFORM names REPLACE "^(.*(_half_|_bfloat16_|_collective_launch).*)$" "ONLY_IN_CXX(\\1)")
function(write_names file)
  list(JOIN ARGN "\n" lines)
  file(CONFIGURE OUTPUT ${file} CONTENT "${lines}\n")
endfunction()
write_names(names.inc ${names})
# One type of each one-sided name, and the untyped names. The suites compile the typed collectives.
list(FILTER names INCLUDE REGEX "_ulonglong_|nvshmemx?_(info|my|n|ptr|mc|vendor|global|signal|team_[mnt]|fence|quiet)|flush|smem|region|counted|qp_[fqs][eui][nig]|x_(half|double)_atomic")
list(FILTER names EXCLUDE REGEX "reduce|alltoall|broadcast|fcollect")
write_names(sampled_names.inc ${names})
include_directories(${CMAKE_CURRENT_BINARY_DIR})

heddle_test_program(device_names SOURCES device_names.cu LIBRARIES heddle::heddle)
target_compile_definitions(device_names PRIVATE NAMES_TO_COMPILE="sampled_names.inc")
heddle_test(NAME api.device_names COMMAND device_names NO_GPU_NEEDED)
# For the emulator only: nvcc would have to assemble every reduction at every scope.
heddle_test(NAME api.all_device_names FULL_ONLY EMULATOR_ONLY TIMEOUT 600
  COMMAND ${PROJECT_BINARY_DIR}/bin/heddle-cc -O0 "-DNAMES_TO_COMPILE=<names.inc>" -I${CMAKE_CURRENT_BINARY_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/device_names.cu -o ${CMAKE_CURRENT_BINARY_DIR}/all_device_names)

configure_file(host_names.c host_names.cpp COPYONLY)
heddle_test_program(host_names_c SOURCES host_names.c LIBRARIES heddle)
heddle_test_program(host_names_cxx SOURCES ${CMAKE_CURRENT_BINARY_DIR}/host_names.cpp
  LIBRARIES heddle $<IF:$<BOOL:${HEDDLE_EMULATOR}>,heddle_emulator,CUDA::cudart_static>)  # heddle::heddle asks for C++17
set_target_properties(host_names_cxx PROPERTIES CXX_STANDARD 11)
set_target_properties(device_names PROPERTIES CXX_STANDARD 17 CUDA_STANDARD 17)
heddle_test(NAME api.host_names_c COMMAND host_names_c NO_GPU_NEEDED)
heddle_test(NAME api.host_names_cxx COMMAND host_names_cxx NO_GPU_NEEDED)
