// Who is in the job and where each PE listens: all that the launcher is needed for.
#pragma once

#include <string>
#include <vector>

#include "bootstrap/launchers/launcher.hpp"
#include "bootstrap/transport/address.hpp"

namespace heddle::bootstrap {

struct Peer {
  std::string host_name;
  int process = 0;
  int host = 0;              ///< the lowest PE on its host
  int descriptor_group = 0;  ///< the lowest PE that reaches its Unix socket
  Address address;           ///< the way there from this PE
};

struct PeerTable {
  int rank = 0;
  std::vector<Peer> peers;
  Secret secret{};
  std::vector<Descriptor> listeners;
};

/// Collective. Opens a TCP port only if some pair of PEs cannot meet at a Unix socket.
[[nodiscard]] PeerTable exchange_peer_table(Launcher& launcher, const Options& options);

}  // namespace heddle::bootstrap
