target_sources(heddle_runtime PRIVATE domain_tables.cpp member_finder.cpp routes.cpp teams.cpp)
