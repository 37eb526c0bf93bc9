heddle_cuda_sources(heddle launch.cu copy_kernels.cu float_kernels.cu narrow_integer_kernels.cu
                    wide_integer_kernels.cu)
heddle_cuda_sources(heddle closing_kernel.cu one_sided_kernels.cu)
target_sources(heddle PRIVATE check_cuda.cpp)
