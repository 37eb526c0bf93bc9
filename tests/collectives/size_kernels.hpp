// Fills and checks buffers of bytes that are too large to copy to the host.
#pragma once

#include <heddle/abi/call.hpp>

namespace heddle::test {

struct ByteCall {
  abi::Kind kind;
  size_t count;
  int rank;
  int members;
  int root;
};

void fill_with_noise(char* buffer, size_t bytes, int rank);
/// After `call` on sources that each member filled with noise under its rank. Reductions are sums.
size_t count_wrong_bytes(const ByteCall& call, const char* dst, size_t bytes);

}  // namespace heddle::test
