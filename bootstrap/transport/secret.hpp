// Secrets, and proofs of holding one.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace heddle::bootstrap {

using Secret = std::array<uint64_t, 2>;

/// From the kernel's generator.
[[nodiscard]] Secret random_secret();

/// SipHash-2-4 with 128 bits of output: nobody who lacks `key` can compute it, or learn `key` from it.
[[nodiscard]] Secret keyed_hash(const Secret& key, std::string_view message);

/// Takes the same time wherever the two differ.
[[nodiscard]] inline bool same_secret(const Secret& a, const Secret& b) {
  return ((a[0] ^ b[0]) | (a[1] ^ b[1])) == 0;
}

}  // namespace heddle::bootstrap
