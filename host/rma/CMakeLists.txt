target_sources(heddle PRIVATE checks.cpp rma.cpp)
heddle_cuda_sources(heddle kernels.cu)
