target_sources(heddle_runtime PRIVATE
  calls.cpp
  device_probe.cpp
  disagreements.cpp
  failures.cpp
  snapshot.cpp
  stalls.cpp
  wait_tracker.cpp
  watcher.cpp)
