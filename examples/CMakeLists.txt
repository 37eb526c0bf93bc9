# Every .cu file here is a whole program that checks its own result.
file(GLOB examples CONFIGURE_DEPENDS *.cu)
foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  heddle_test_program(example_${name} SOURCES ${source} LIBRARIES heddle::heddle)
  heddle_test(NAME example.${name} COMMAND example_${name} PES 1 2 4 SAMPLE_PES 4)
endforeach()
