add_library(heddle_base STATIC error.cpp log.cpp plugin.cpp process.cpp quantities.cpp)
set_target_properties(heddle_base PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(heddle_base PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
heddle_compile_by_folder(heddle_base)
