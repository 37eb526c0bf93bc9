// How a process finds the rest of its job.
#pragma once

#include <array>
#include <chrono>
#include <string>

namespace heddle::bootstrap {

inline constexpr int kMaxPes = 1024;

enum class LauncherKind {
  automatic,  ///< PMIx or PMI where the environment shows one, else a single process
  single,
  pmix,
  pmi,
  mpi,
  unique_id,
};

/// The `internal` bytes of nvshmemx_uniqueid_t.
using UniqueId = std::array<char, 124>;

/// Where TCP sockets listen. Only unique ids and jobs that span hosts have any.
struct SocketOptions {
  std::string interface;   ///< "eth,ib" prefixes, "=eth0" exact, "^docker" all but
  std::string family;      ///< AF_INET or AF_INET6; empty prefers AF_INET
  std::string rendezvous;  ///< "host:port" at which new unique ids listen
  std::string session;     ///< the same, unless that is set, for ids that are equal in all processes
  std::string preferred_interface{};                 ///< written as `interface`, but no error if none matches
  std::chrono::milliseconds longest_outage{10'000};  ///< of a link, before its PE counts as lost. Zero: any
};

struct Options {
  LauncherKind launcher = LauncherKind::automatic;
  /// mpi: points to an MPI_Comm. Null means MPI_COMM_WORLD, and starts MPI if the program has not.
  const void* mpi_comm = nullptr;
  UniqueId id{};  ///< unique_id, as are the next two
  int rank = 0;
  int size = 1;
  SocketOptions sockets;
  /// Joining for this long draws a warning. Zero: never.
  std::chrono::milliseconds stall_report{0};
  /// A wait for other PEs that lasts this long ends the job, naming them. Zero: never.
  std::chrono::milliseconds timeout{0};
};

/// Makes an id that any process can join a job by, for as long as this one lives.
/// All ids of a process share one socket and one thread, so an unused id costs nothing.
/// In a session, every process's n-th id is the same, and whichever of them can listen at its address serves
/// it.
[[nodiscard]] UniqueId make_unique_id(const SocketOptions& sockets);

}  // namespace heddle::bootstrap
