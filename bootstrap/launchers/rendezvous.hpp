// What the maker of a unique id and those who join by it agree on.
#pragma once

#include "bootstrap/transport/address.hpp"
#include "bootstrap/transport/secret.hpp"

namespace heddle::bootstrap::rendezvous {

inline constexpr uint64_t kMagic = 0x0100'656c'6464'6568;  // "heddle", 0, 1

/// The contents of a UniqueId.
struct Ticket {
  uint64_t magic;
  uint64_t serial;  ///< the identity that a joiner dials with
  Secret secret;
  Address address;
  int32_t maker;  ///< its process, or 0 in a session

  [[nodiscard]] bool is_of_session() const { return maker == 0; }
};
static_assert(sizeof(Ticket) <= sizeof(UniqueId));

enum Tag : uint16_t {
  block,    ///< from a joiner: its rank, the job's size, and its block
  blocks,   ///< all of them, joined
  absent,   ///< from a joiner, empty; in answer, the ranks that are still missing, in words
  refusal,  ///< why the job cannot start
};

/// Listens for a session's ids, unless another process does or the address is another host's.
void try_to_serve_session(const Address& address);

}  // namespace heddle::bootstrap::rendezvous
