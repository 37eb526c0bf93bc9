add_library(heddle_bootstrap STATIC
  agreement.cpp channel.cpp ending.cpp error.cpp job.cpp log.cpp mesh.cpp plugin.cpp process.cpp roster.cpp
  watchdog.cpp launchers/launcher.cpp launchers/pmi.cpp launchers/rendezvous.cpp launchers/unique_id.cpp
  transport/address.cpp transport/link.cpp transport/secret.cpp transport/switchboard.cpp)
set_target_properties(heddle_bootstrap PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(heddle_bootstrap PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

if(TARGET PkgConfig::pmix)
  heddle_plugin(heddle_pmix SOURCES launchers/pmix_plugin.cpp LIBRARIES PkgConfig::pmix)
endif()
if(TARGET MPI::MPI_CXX)
  heddle_plugin(heddle_mpi SOURCES launchers/mpi_plugin.cpp LIBRARIES MPI::MPI_CXX ${CMAKE_DL_LIBS})
endif()
