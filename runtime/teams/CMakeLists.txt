target_sources(heddle_runtime PRIVATE member_finder.cpp routes.cpp teams.cpp)
