target_sources(heddle PRIVATE collectives.cpp hints.cpp init.cpp launch.cpp memory.cpp modules.cpp one_sided.cpp teams.cpp)
