target_sources(heddle_runtime PRIVATE configuration.cpp settings.cpp)
