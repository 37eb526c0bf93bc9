add_library(heddle_bootstrap STATIC
  control/agreement.cpp control/control_plane.cpp control/ending.cpp control/host_collective.cpp
  control/membership.cpp control/mesh.cpp control/peer_table.cpp control/watchdog.cpp
  launchers/launcher.cpp launchers/pmi.cpp launchers/rendezvous.cpp launchers/unique_id.cpp
  transport/address.cpp transport/link.cpp transport/reactor.cpp transport/secret.cpp)
set_target_properties(heddle_bootstrap PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(heddle_bootstrap PUBLIC heddle_base)
heddle_compile_by_folder(heddle_bootstrap)

if(TARGET PkgConfig::pmix)
  heddle_plugin(heddle_pmix SOURCES launchers/pmix_plugin.cpp LIBRARIES PkgConfig::pmix)
endif()
if(TARGET MPI::MPI_CXX)
  heddle_plugin(heddle_mpi SOURCES launchers/mpi_plugin.cpp LIBRARIES MPI::MPI_CXX ${CMAKE_DL_LIBS})
endif()
