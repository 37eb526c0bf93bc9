target_sources(heddle PRIVATE bindings.cpp boundary.cpp communication.cpp initialize.cpp load_hook.cpp loaded_code.cpp
               objects.cpp one_sided.cpp one_sided_checks.cpp)
