target_sources(heddle_runtime PRIVATE
  address_space.cpp allocator.cpp endpoints.cpp heap.cpp heap_memory.cpp job_layout.cpp local_buffers.cpp
  multicast.cpp)
