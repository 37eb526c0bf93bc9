// This PE's teams. A handle is a slot that is free on all members, so it is the same on all.
#pragma once

#include <bitset>

#include "runtime/network/meetings.hpp"
#include "runtime/teams/routes.hpp"
#include "runtime/teams/stream_share.hpp"

namespace heddle::runtime {

inline constexpr int kNoTeam = -1;

struct Team {
  int handle = kNoTeam;
  int handles = 1;           ///< whose areas it takes, from its own on
  std::vector<int> members;  ///< world PEs in team order
  abi::TeamState state{};
  uint64_t area_bytes = 0;
  StreamShare stream_share{};
  int num_contexts = 0;  ///< only kept for nvshmem_team_get_config, as is the id
  uint64_t unique_id = 0;
  Chunk area;  ///< empty for the first teams, which share one
  TeamLinks links;
  network::Meetings::Membership in_meetings;  ///< ends before the area does
};

/// Ranks of a parent team.
struct Triple {
  int start;
  int stride;
  int size;

  bool operator==(const Triple&) const = default;
};

/// Calls that make or destroy a team are collective, and throw SharedError on all who take part.
/// A new team gets the most `mailbox_bytes` that any member asks for, and at least the default.
class Teams {
 public:
  /// Makes the predefined teams. `quiet` completes the puts that the network still has on their way.
  Teams(Job& job, const HostCollective& world, const Gpu& gpu, const JobLayout& layout,
        const AddressSpace& address_space, Routes& routes, network::Meetings& meetings,
        std::function<void()> quiet);
  ~Teams();
  Teams(const Teams&) = delete;
  Teams& operator=(const Teams&) = delete;

  /// Null unless this PE is a member.
  [[nodiscard]] Team* find(int handle) const;
  /// Throws unless this PE is a member.
  [[nodiscard]] Team& at(int handle) const;

  /// Members of the parent may pass different triples, to make disjoint teams at once.
  /// Gives kNoTeam to a PE that is not in its own triple.
  int split_strided(int parent, Triple triple, uint64_t mailbox_bytes = 0);
  /// This PE's row and column.
  std::pair<int, int> split_2d(int parent, int row_length, uint64_t row_mailbox_bytes = 0,
                               uint64_t column_mailbox_bytes = 0);
  /// Called by the members only.
  int join(uint64_t id, int size, int index, uint64_t mailbox_bytes = 0);
  /// Waits for this PE's kernels, which may still be using the team, unless the caller has.
  void destroy(int handle, bool kernels_have_ended = false);

  /// Tells the device how far each team's multicast object and endpoints now reach.
  void publish_ends();

 private:
  using Slots = std::bitset<abi::kMaxTeams>;
  /// What a member needs of a new team's place.
  struct Needs {
    Slots taken;
    uint64_t mailbox_bytes = 0;

    void add(const Needs& other);
  };

  int split(const HostCollective& parent, Triple triple, uint64_t mailbox_bytes);
  int create(const HostCollective& everyone, std::vector<int> members, const Needs& needs);
  std::unique_ptr<Team> build(const HostCollective& everyone, std::vector<int> members, int handle,
                              int handles);
  abi::DomainTables span_network(const HostCollective& collective, Team& team);
  void fill_area(const Team& team, const abi::DomainTables& across) const;
  void keep(std::unique_ptr<Team> team);
  void erase(int handle);
  void clear_entry(int handle) const;
  [[nodiscard]] Needs my_needs(uint64_t mailbox_bytes) const;

  Job& job_;
  const Gpu& gpu_;
  const JobLayout& layout_;
  const AddressSpace& address_space_;
  Routes& routes_;
  network::Meetings& meetings_;
  std::function<void()> quiet_;
  std::vector<std::unique_ptr<Team>> teams_;  ///< by handle
  uint32_t stamps_ = 0;                       ///< that this PE has offered
};

}  // namespace heddle::runtime
