# A project that builds Heddle from a git URL.
cmake_minimum_required(VERSION 3.25)
project(embedder LANGUAGES CXX)
if(NOT HEDDLE_EMULATOR)
  enable_language(CUDA)
endif()

include(FetchContent)
FetchContent_Declare(heddle GIT_REPOSITORY "${URL}" GIT_TAG main)
FetchContent_MakeAvailable(heddle)

add_executable(embedded)
heddle_cuda_sources(embedded ../program.cu)
target_link_libraries(embedded PRIVATE heddle::heddle)
