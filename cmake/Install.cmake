# The installed layout and its descriptions. The layout is fixed (bin, include, lib, share), since the
# commands and NVSHMEM users' build files rely on it. Commands and plug-ins have their rules beside them.

include(CMakePackageConfigHelpers)
set(templates "${CMAKE_CURRENT_LIST_DIR}/package")
set(generated "${PROJECT_BINARY_DIR}/package")

set(exported heddle_program heddle heddle_device heddle_cuda_headers)
set_property(TARGET heddle_program PROPERTY EXPORT_NAME heddle)
set_property(TARGET heddle PROPERTY EXPORT_NAME host)
set_property(TARGET heddle_device PROPERTY EXPORT_NAME device)
set_property(TARGET heddle_cuda_headers PROPERTY EXPORT_NAME cuda_headers)
install(DIRECTORY device/ host/include/ DESTINATION include)
if(HEDDLE_EMULATOR)
  list(APPEND exported heddle_emulator)
  set_property(TARGET heddle_emulator PROPERTY EXPORT_NAME emulator)
  install(DIRECTORY emulator/include/ DESTINATION include)
  install(TARGETS heddle_emulator_compile RUNTIME DESTINATION bin)
endif()
install(TARGETS ${exported} EXPORT heddle LIBRARY DESTINATION lib NAMELINK_SKIP ARCHIVE DESTINATION lib)
install(EXPORT heddle NAMESPACE heddle:: FILE heddleTargets.cmake DESTINATION lib/cmake/heddle)

configure_package_config_file("${templates}/heddleConfig.cmake.in" "${generated}/heddleConfig.cmake"
                              INSTALL_DESTINATION lib/cmake/heddle NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file("${generated}/heddleConfigVersion.cmake" COMPATIBILITY SameMinorVersion)
install(FILES "${generated}/heddleConfig.cmake" "${generated}/heddleConfigVersion.cmake" cmake/CudaSources.cmake
        DESTINATION lib/cmake/heddle)

set(pkg_config_libraries "-lheddle_device -lheddle")
if(HEDDLE_EMULATOR)
  string(APPEND pkg_config_libraries " -lheddle_emulator")
endif()
configure_file("${templates}/heddle.pc.in" "${generated}/heddle.pc" @ONLY)
install(FILES "${generated}/heddle.pc" DESTINATION lib/pkgconfig)

# NVSHMEM's names. Its SONAME, libnvshmem_host.so.3, is left out: a binary built against it must not load us.
write_basic_package_version_file("${generated}/Newest.cmake" VERSION 3.9.1 COMPATIBILITY AnyNewerVersion)
write_basic_package_version_file("${generated}/Oldest.cmake" VERSION 3.4.5 COMPATIBILITY AnyNewerVersion)
install(FILES "${templates}/NVSHMEMConfig.cmake" "${templates}/NVSHMEMConfigVersion.cmake" "${generated}/Newest.cmake"
              "${generated}/Oldest.cmake"
        DESTINATION lib/cmake/nvshmem)
install(FILES "${templates}/libnvshmem.ld" DESTINATION lib RENAME libnvshmem.so)
install(FILES "${templates}/libnvshmem.a.ld" DESTINATION lib RENAME libnvshmem.a)
set(signpost "${generated}/libheddle_signpost.so")
add_custom_command(OUTPUT "${signpost}" DEPENDS heddle cmake/Signpost.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DNM=${CMAKE_NM}" "-DLIBRARY=$<TARGET_FILE:heddle>" "-DOUTPUT=${generated}/signpost.s"
          -P "${CMAKE_CURRENT_LIST_DIR}/Signpost.cmake"
  COMMAND ${CMAKE_CXX_COMPILER} -shared -nostdlib "${generated}/signpost.s" -o "${signpost}"
          "-Wl,--filter,$<TARGET_SONAME_FILE_NAME:heddle>" "-Wl,-rpath,$ORIGIN")
add_custom_target(heddle_signpost ALL DEPENDS "${signpost}")
install(PROGRAMS "${signpost}" DESTINATION lib)
function(heddle_install_alias folder alias original)
  file(MAKE_DIRECTORY "${generated}")
  file(REMOVE "${generated}/${alias}")
  if(HEDDLE_PYTHON AND folder STREQUAL "lib")
    # A wheel holds no links, and a process must not load two copies of the library.
    file(WRITE "${generated}/${alias}" "INPUT(${original})\n")
  else()
    file(CREATE_LINK "${original}" "${generated}/${alias}" SYMBOLIC)
  endif()
  install(FILES "${generated}/${alias}" DESTINATION "${folder}")
endfunction()
heddle_install_alias(lib libheddle.so libheddle.so.${PROJECT_VERSION_MAJOR})
heddle_install_alias(lib libnvshmem_host.so libheddle.so)
heddle_install_alias(lib libnvshmem_device.a libheddle_device.a)
heddle_install_alias(bin nvshmrun heddle-run)
heddle_install_alias(bin nvshmem-info heddle-info)

if(PROJECT_IS_TOP_LEVEL)
  set(flavour "cuda${CUDAToolkit_VERSION_MAJOR}")
  if(HEDDLE_EMULATOR)
    set(flavour emulator)
  endif()
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME "heddle-${PROJECT_VERSION}-${flavour}-${CMAKE_SYSTEM_PROCESSOR}")
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/\\\\.git/" "${PROJECT_SOURCE_DIR}/build/")
  include(CPack)
endif()
