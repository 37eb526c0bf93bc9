# Every .cu file here is a whole program that checks its own result.
file(GLOB examples CONFIGURE_DEPENDS *.cu)
foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  heddle_test_program(example_${name} SOURCES ${source} LIBRARIES heddle::heddle)
  heddle_test(NAME example.${name} COMMAND example_${name} PES 1 2 4 SAMPLE_PES 4)
endforeach()

# The other examples use peer pointers or the fabric API, which end at a domain's edge.
if(TARGET heddle_ucx)
  foreach(name collectives jacobi matvec moe)
    foreach(domains 2,2 3,1 1,1,1,1)
      string(REPLACE "," "_" label ${domains})
      heddle_test(NAME network.example.${name}.${label} COMMAND example_${name} PES 4 FULL_ONLY
                  ENV HEDDLE_DOMAINS=${domains} UCX_TLS=tcp UCX_NET_DEVICES=lo)
    endforeach()
  endforeach()
endif()
