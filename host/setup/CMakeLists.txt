target_sources(heddle PRIVATE boundary.cpp init.cpp memory.cpp modules.cpp objects.cpp teams.cpp)
