# Prints the version of NVSHMEM that a request gets, and the macros that come with it.
cmake_minimum_required(VERSION 3.25)
project(versions LANGUAGES CXX)
find_package(NVSHMEM ${REQUEST} QUIET)
if(NVSHMEM_FOUND)
  get_property(macros TARGET nvshmem::nvshmem_host PROPERTY INTERFACE_COMPILE_DEFINITIONS)
endif()
message(STATUS "found=${NVSHMEM_VERSION} macros=${macros}.")
