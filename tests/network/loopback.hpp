// Counts what crosses the loopback device, for tests that tests/network/alone starts.
#pragma once

#include <nvshmem_host.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>

namespace heddle::test {

inline int64_t bytes_on_loopback() {
  std::ifstream table("/proc/net/dev");
  int64_t bytes = -1;
  for (std::string word; table >> word && word != "lo:";) continue;
  table >> bytes;
  return bytes;
}

/// While all PEs make `call`. The least of several tries, since on a busy machine TCP sends some bytes twice.
template <class Call>
int64_t loopback_bytes_of(Call call) {
  constexpr int kTries = 3;
  int64_t least = INT64_MAX;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    nvshmem_barrier_all();
    const int64_t before = bytes_on_loopback();
    nvshmem_barrier_all();
    call();
    nvshmem_barrier_all();
    least = std::min(least, bytes_on_loopback() - before);
  }
  return least;
}

}  // namespace heddle::test
