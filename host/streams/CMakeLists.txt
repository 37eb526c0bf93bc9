target_sources(heddle PRIVATE collectives.cpp order.cpp plan.cpp short_launch.cpp)
