target_sources(heddle PRIVATE boundary.cpp init.cpp load_hook.cpp memory.cpp modules.cpp objects.cpp teams.cpp)
heddle_cuda_sources(heddle closing_kernel.cu)
