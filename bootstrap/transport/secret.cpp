#include "bootstrap/transport/secret.hpp"

#include <sys/random.h>

#include <bit>
#include <cerrno>
#include <cstring>

#include "base/error.hpp"

namespace heddle::bootstrap {
namespace {

static_assert(std::endian::native == std::endian::little);

struct SipState {
  uint64_t a, b, c, d;

  void mix(int rounds) {
    for (int i = 0; i < rounds; ++i) {
      a += b;
      c += d;
      b = std::rotl(b, 13) ^ a;
      d = std::rotl(d, 16) ^ c;
      a = std::rotl(a, 32) + d;
      c += b;
      b = std::rotl(b, 17) ^ c;
      d = std::rotl(d, 21) ^ a;
      c = std::rotl(c, 32);
    }
  }
  void absorb(uint64_t word) {
    d ^= word;
    mix(2);
    a ^= word;
  }
  uint64_t squeeze() {
    mix(4);
    return a ^ b ^ c ^ d;
  }
};

}  // namespace

Secret random_secret() {
  Secret secret{};
  while (::getrandom(secret.data(), sizeof secret, 0) != sizeof secret) {
    if (errno != EINTR) throw_errno("getrandom");
  }
  return secret;
}

Secret keyed_hash(const Secret& key, std::string_view message) {
  SipState state{key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d ^ 0xee, key[0] ^ 0x6c7967656e657261,
                 key[1] ^ 0x7465646279746573};
  uint64_t last = static_cast<uint64_t>(message.size()) << 56;
  for (; message.size() >= 8; message.remove_prefix(8)) {
    uint64_t word = 0;
    std::memcpy(&word, message.data(), 8);
    state.absorb(word);
  }
  message.copy(reinterpret_cast<char*>(&last), message.size());
  state.absorb(last);
  state.c ^= 0xee;
  const uint64_t low = state.squeeze();
  state.b ^= 0xdd;
  return {low, state.squeeze()};
}

}  // namespace heddle::bootstrap
