# What needs no job, for the program and its tests.
add_library(heddle_perftest_parts STATIC cases.cpp options.cpp results/comparison.cpp results/report.cpp
            results/tuning.cpp)
heddle_cuda_sources(heddle_perftest_parts data.cu)
target_link_libraries(heddle_perftest_parts PUBLIC heddle_runtime fmt::fmt PRIVATE CLI11::CLI11)
set_property(SOURCE options.cpp APPEND PROPERTY COMPILE_OPTIONS -O0)

add_executable(heddle-perftest bench.cpp fused/expert_trial.cpp fused/fused_row.cpp main.cpp modules.cpp
               stream_calls.cpp sweep.cpp validation/topology.cpp)
heddle_cuda_sources(heddle-perftest point_to_point.cu)
target_compile_definitions(heddle-perftest PRIVATE PERFTEST_EMULATED=$<BOOL:${HEDDLE_EMULATOR}>
                           HEDDLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(heddle-perftest PRIVATE heddle_perftest_parts heddle::heddle ${CMAKE_DL_LIBS})
heddle_compile_by_folder(heddle_perftest_parts heddle-perftest)

foreach(group Thread Warp Block Grid)
  add_library(heddle_perftest_${group} OBJECT)
  heddle_cuda_sources(heddle_perftest_${group} kernels/module.cu)
  target_compile_definitions(heddle_perftest_${group} PRIVATE
    PERFTEST_NAME=launch_${group} PERFTEST_GROUP=${group} PERFTEST_TYPE=float PERFTEST_OP=Sum PERFTEST_STAGED=false)
  target_link_libraries(heddle-perftest PRIVATE heddle_perftest_${group})
endforeach()

# The program compiles further kernels from these sources.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/heddle")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/kernels" "${PROJECT_BINARY_DIR}/share/heddle/perftest" SYMBOLIC)
install(DIRECTORY kernels/ DESTINATION share/heddle/perftest)
install(TARGETS heddle-perftest RUNTIME DESTINATION bin)
