target_sources(heddle PRIVATE boundary.cpp communication.cpp initialize.cpp load_hook.cpp objects.cpp one_sided.cpp
               one_sided_checks.cpp)
