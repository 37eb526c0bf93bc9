target_sources(heddle PRIVATE collectives.cpp launch.cpp one_sided.cpp)
