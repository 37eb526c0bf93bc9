heddle_cuda_sources(heddle collectives/float_kernels.cu collectives/integer_kernels.cu collectives/sum_kernels.cu
                    collectives/copy_kernels.cu collectives/complex_kernels.cu collectives/short_kernels.cu
                    collectives/short_scratch_kernels.cu)
heddle_cuda_sources(heddle fused/norm_kernels.cu fused/expert_kernels.cu)
heddle_cuda_sources(heddle closing_kernel.cu one_sided_kernels.cu pair_kernel.cu)
target_sources(heddle PRIVATE check_cuda.cpp reach.cpp)
