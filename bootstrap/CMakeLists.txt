find_package(Threads REQUIRED)

add_library(heddle_bootstrap STATIC error.cpp log.cpp)
set_target_properties(heddle_bootstrap PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(heddle_bootstrap PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(heddle_bootstrap PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
