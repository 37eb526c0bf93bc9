# Every .cu file here is a whole program that checks its own result.
file(GLOB examples CONFIGURE_DEPENDS *.cu)
foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  heddle_test_program(example_${name} SOURCES ${source} LIBRARIES heddle::heddle)
  heddle_test(NAME example.${name} COMMAND example_${name} PES 1 2 4 SAMPLE_PES 4)
endforeach()

if(HEDDLE_EMULATOR)
  heddle_test(NAME example.gemm_reducescatter COMMAND sh -c "echo 'Skipped: the emulator has no wgmma.' && exit 77")
else()
  heddle_test_program(example_gemm_reducescatter SOURCES hopper/gemm_reducescatter.cu LIBRARIES heddle::heddle)
  set_property(TARGET example_gemm_reducescatter PROPERTY CUDA_ARCHITECTURES 90a-real)
  heddle_test(NAME example.gemm_reducescatter COMMAND example_gemm_reducescatter PES 1 3 4 SAMPLE_PES 4)
endif()

# Most other examples use peer pointers, a round of the mailbox or the fabric API, which end at a domain's edge.
if(TARGET heddle_ucx)
  foreach(name all_reduce_norm cg collectives jacobi moe)
    foreach(domains 2,2 3,1 1,1,1,1)
      string(REPLACE "," "_" label ${domains})
      heddle_test(NAME network.example.${name}.${label} COMMAND example_${name} PES 4 FULL_ONLY
                  ENV HEDDLE_DOMAINS=${domains} UCX_TLS=tcp UCX_NET_DEVICES=lo)
    endforeach()
  endforeach()
endif()
