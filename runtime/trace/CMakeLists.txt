target_sources(heddle_runtime PRIVATE job_clock.cpp recorder.cpp timeline.cpp trace.cpp trace_file.cpp)
