# Helpers for the folders' CMakeLists.txt, and the target that programs link.

if(HEDDLE_EMULATOR)
  heddle_use_emulator("${PROJECT_BINARY_DIR}/bin/heddle-emulate" "${PROJECT_SOURCE_DIR}/emulator/include")
endif()

# heddle_add_folders(<pattern>...): adds each folder that matches and has a CMakeLists.txt.
function(heddle_add_folders)
  foreach(pattern IN LISTS ARGN)
    file(GLOB lists CONFIGURE_DEPENDS "${pattern}/CMakeLists.txt")
    foreach(list IN LISTS lists)
      cmake_path(GET list PARENT_PATH folder)
      add_subdirectory("${folder}")
    endforeach()
  endforeach()
endfunction()

# heddle_compile_by_folder(<target>...): compiles a target's .cpp files of each folder as one, since parsing the
# standard headers is most of their time. Their private names must differ. Call it once the target has its sources.
function(heddle_compile_by_folder)
  foreach(target IN LISTS ARGN)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    # GCC takes an included file for a header.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source NORMALIZE)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(GET folder FILENAME name)
      set_property(SOURCE "${source}" PROPERTY UNITY_GROUP "${name}")
    endforeach()
  endforeach()
endfunction()

# heddle_plugin(<name> SOURCES <file>... [LIBRARIES <library>...]): builds and installs lib/heddle/<name>.so.
function(heddle_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_library(${name} MODULE ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  # Open MPI's unused C++ library calls MPI as it loads, which crashes a program of another MPI before we can object.
  target_link_options(${name} PRIVATE LINKER:--as-needed)
  set_target_properties(${name} PROPERTIES
    PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/heddle"
    INSTALL_RPATH "$ORIGIN/.."
    INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${name} LIBRARY DESTINATION lib/heddle)
  set_property(GLOBAL APPEND PROPERTY HEDDLE_PLUGINS ${name})
endfunction()

# Defines heddle::heddle, once the libraries exist.
function(heddle_define_program_target)
  add_library(heddle_program INTERFACE)
  add_library(heddle::heddle ALIAS heddle_program)
  target_compile_features(heddle_program INTERFACE cxx_std_17)
  target_include_directories(heddle_program INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/device>"
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/host/include>"
    "$<INSTALL_INTERFACE:include>")
  target_link_libraries(heddle_program INTERFACE heddle_cuda_headers heddle_device heddle)
  if(HEDDLE_EMULATOR)
    target_link_libraries(heddle_program INTERFACE heddle_emulator)
  else()
    # Projects written for NVSHMEM may ask for C++11 or C++14.
    target_compile_features(heddle_program INTERFACE cuda_std_17)
    target_link_libraries(heddle_program INTERFACE CUDA::cudart_static)
  endif()
  get_property(plugins GLOBAL PROPERTY HEDDLE_PLUGINS)
  if(plugins)
    add_dependencies(heddle_program ${plugins})
  endif()
endfunction()
