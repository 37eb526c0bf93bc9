heddle_cuda_sources(heddle stamp_kernels.cu)
target_sources(heddle PRIVATE gpu_clock.cpp gpu_log.cpp stream_span.cpp)
