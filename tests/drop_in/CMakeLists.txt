enable_language(C)

# Each of NVSHMEM's header paths, alone in a file of C.
file(STRINGS header_paths.txt paths)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS header_paths.txt)
add_library(each_header OBJECT)
foreach(path IN LISTS paths)
  string(MAKE_C_IDENTIFIER "${path}" name)
  file(CONFIGURE OUTPUT ${name}.c CONTENT "#include <${path}>\nint after_${name};\n")
  target_sources(each_header PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
endforeach()
target_link_libraries(each_header PRIVATE heddle heddle_cuda_headers)

heddle_test_program(drop_in_test SOURCES borrowed_headers.cu everyday_macros.cu private_macros_test.cpp
                    LIBRARIES heddle::heddle each_header GTest::gtest_main)
target_compile_definitions(drop_in_test PRIVATE INCLUDE_FOLDER="${PROJECT_SOURCE_DIR}/host/include")
heddle_test(NAME drop_in COMMAND drop_in_test NO_GPU_NEEDED)
