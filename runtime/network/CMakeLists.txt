target_sources(heddle_runtime PRIVATE
  copy_engine.cpp direct_moves.cpp link_check.cpp load_engine.cpp meetings.cpp network.cpp ordered_messages.cpp origin.cpp
  proxy.cpp target.cpp)

if(TARGET PkgConfig::ucx)
  heddle_plugin(heddle_ucx SOURCES ucx_context.cpp ucx_memory.cpp ucx_plugin.cpp LIBRARIES PkgConfig::ucx)
endif()
