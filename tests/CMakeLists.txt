# Tests spend more time being compiled than running.
add_compile_options("$<IF:$<COMPILE_LANGUAGE:CUDA>,-Xcompiler=-O1,-O1>")

option(HEDDLE_SLOW_TEST_BUILDS "Build the programs that take nvcc minutes, though only a GPU can run them" ON)
function(heddle_slow_to_build)
  if(NOT HEDDLE_SLOW_TEST_BUILDS)
    set_target_properties(${ARGN} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

heddle_add_folders("*")
