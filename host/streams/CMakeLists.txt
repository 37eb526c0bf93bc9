target_sources(heddle PRIVATE collectives.cpp launch.cpp order.cpp plan.cpp short_launch.cpp)
