heddle_cuda_sources(heddle float_kernels.cu integer_kernels.cu sum_kernels.cu copy_kernels.cu complex_kernels.cu)
heddle_cuda_sources(heddle closing_kernel.cu one_sided_kernels.cu pair_kernel.cu short_kernels.cu)
target_sources(heddle PRIVATE check_cuda.cpp reach.cpp)
