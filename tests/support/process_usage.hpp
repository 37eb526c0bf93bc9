// What this process holds, as the kernel counts it.
#pragma once

#include <dirent.h>

#include <fstream>
#include <string>

namespace heddle::test {

inline int entries_in(const char* path) {
  DIR* directory = opendir(path);
  int entries = -2;  // . and ..
  while (readdir(directory) != nullptr) ++entries;
  closedir(directory);
  return entries;
}

inline int open_descriptors() { return entries_in("/proc/self/fd") - 1; }
inline int running_threads() { return entries_in("/proc/self/task"); }

/// Resident memory that is shared with no other process.
inline long private_kilobytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "RssAnon:") {
  }
  long kilobytes = 0;
  status >> kilobytes;
  return kilobytes;
}

}  // namespace heddle::test
