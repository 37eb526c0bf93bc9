# Answers find_package(NVSHMEM) with Heddle, under the names that NVSHMEM's users expect.
include("${CMAKE_CURRENT_LIST_DIR}/../heddle/heddleConfig.cmake")
if(NOT TARGET heddle::heddle)
  return()
endif()

set(NVSHMEM_INCLUDE_DIR "${heddle_PREFIX}/include")
set(NVSHMEM_LIB_DIR "${heddle_PREFIX}/lib")
set(NVSHMEM_BIN_DIR "${heddle_PREFIX}/bin")

if(NVSHMEM_FIND_VERSION_EXACT AND NVSHMEM_FIND_VERSION VERSION_EQUAL 3.4.5)
  set(NVSHMEM_VERSION 3.4.5)
  set(NVSHMEM_VERSION_MINOR 4)
  set(NVSHMEM_VERSION_PATCH 5)
endif()

# Each name brings all of Heddle, so any choice and order of them links.
foreach(heddle_alias nvshmem nvshmem_host nvshmem_device)
  if(NOT TARGET nvshmem::${heddle_alias})
    add_library(nvshmem::${heddle_alias} INTERFACE IMPORTED)
    target_link_libraries(nvshmem::${heddle_alias} INTERFACE heddle::heddle)
    if(NVSHMEM_VERSION VERSION_EQUAL 3.4.5)
      target_compile_definitions(nvshmem::${heddle_alias} INTERFACE HEDDLE_NVSHMEM_3_4_5)
    endif()
  endif()
endforeach()
