target_sources(heddle_runtime PRIVATE settings.cpp)
