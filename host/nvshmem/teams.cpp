// NVSHMEM's calls on teams.
#include <heddle/nvshmem.h>

#include <algorithm>

#include "host/api/arguments.hpp"
#include "host/api/boundary.hpp"
#include "runtime/lifecycle.hpp"
#include "runtime/resources.hpp"

using namespace heddle;
using host::required;

namespace {

static_assert(NVSHMEM_TEAM_INVALID == runtime::kNoTeam && int{NVSHMEM_TEAM_WORLD} == runtime::kWorldTeam &&
              int{NVSHMEM_TEAM_SHARED} == runtime::kSharedTeam &&
              int{NVSHMEMX_TEAM_NODE} == runtime::kNodeTeam &&
              int{NVSHMEMX_TEAM_SAME_MYPE_NODE} == runtime::kSameLocalRankTeam &&
              int{NVSHMEM_TEAM_MC_SHARED} == runtime::kMulticastTeam &&
              int{NVSHMEM_TEAM_CFT_SHARED} == runtime::kEndpointTeam &&
              int{NVSHMEM_TEAM_CFT_MC_SHARED} == runtime::kMulticastEndpointTeam &&
              NVSHMEM_TEAMS_MIN == abi::kFirstUserTeam);

runtime::Teams& ensure_teams() { return runtime::ensure_session().resources().teams; }

/// Null unless this PE is a member. Programs ask before they have chosen a GPU, so only the teams that
/// depend on the GPUs finish init.
const std::vector<int>* members_of(nvshmem_team_t team) {
  if (const auto* members = runtime::job().launch_team(team)) return members;
  const bool is_predefined = team >= 0 && team < abi::kFirstUserTeam;
  if (!is_predefined && runtime::session_if_ready() == nullptr) return nullptr;
  const runtime::Team* found = ensure_teams().find(team);
  return found == nullptr ? nullptr : &found->members;
}

int rank_in(nvshmem_team_t team, int pe) {
  const std::vector<int>* members = members_of(team);
  if (members == nullptr) return -1;
  const auto found = std::ranges::find(*members, pe);
  return found == members->end() ? -1 : static_cast<int>(found - members->begin());
}

/// Programs go on to split a team on the PEs that an earlier split left out, so that is not worth a message.
bool is_left_out(nvshmem_team_t parent, std::initializer_list<nvshmem_team_t*> children) {
  if (parent != NVSHMEM_TEAM_INVALID || std::ranges::count(children, nullptr) != 0) return false;
  for (nvshmem_team_t* child : children) *child = NVSHMEM_TEAM_INVALID;
  return true;
}

size_t mailbox_bytes(const nvshmem_team_config_t* config, long mask) {
  return config != nullptr && (mask & HEDDLE_TEAM_CONFIG_MASK_MAILBOX_BYTES) != 0 ? config->mailbox_bytes : 0;
}

void configure(nvshmem_team_t team, const nvshmem_team_config_t* config, long mask) {
  if (team == NVSHMEM_TEAM_INVALID || config == nullptr) return;
  if ((mask & NVSHMEM_TEAM_CONFIG_MASK_NUM_CONTEXTS) != 0)
    ensure_teams().at(team).num_contexts = config->num_contexts;
}

}  // namespace

int nvshmem_team_my_pe(nvshmem_team_t team) {
  return host::or_end_job(__func__, [&] { return rank_in(team, runtime::job().my_pe()); });
}

int nvshmem_team_n_pes(nvshmem_team_t team) {
  return host::or_end_job(__func__, [&] {
    const std::vector<int>* members = members_of(team);
    return members == nullptr ? -1 : static_cast<int>(members->size());
  });
}

int nvshmem_team_translate_pe(nvshmem_team_t src_team, int src_pe, nvshmem_team_t dest_team) {
  return host::or_end_job(__func__, [&] {
    const std::vector<int>* members = members_of(src_team);
    if (members == nullptr || src_pe < 0 || src_pe >= std::ssize(*members)) return -1;
    return rank_in(dest_team, (*members)[src_pe]);
  });
}

int nvshmem_team_split_strided(nvshmem_team_t parent, int start, int stride, int size,
                               const nvshmem_team_config_t* config, long config_mask, nvshmem_team_t* team) {
  if (is_left_out(parent, {team})) return NVSHMEMX_ERROR_INVALID_VALUE;
  return host::status_of(__func__, [&] {
    required(team, "the new team") = NVSHMEM_TEAM_INVALID;
    *team = ensure_teams().split_strided(parent, {start, stride, size}, mailbox_bytes(config, config_mask));
    configure(*team, config, config_mask);
  });
}

int nvshmem_team_split_2d(nvshmem_team_t parent, int xrange, const nvshmem_team_config_t* xconfig, long xmask,
                          nvshmem_team_t* xteam, const nvshmem_team_config_t* yconfig, long ymask,
                          nvshmem_team_t* yteam) {
  if (is_left_out(parent, {xteam, yteam})) return NVSHMEMX_ERROR_INVALID_VALUE;
  return host::status_of(__func__, [&] {
    required(xteam, "the x team") = NVSHMEM_TEAM_INVALID;
    required(yteam, "the y team") = NVSHMEM_TEAM_INVALID;
    std::tie(*xteam, *yteam) =
        ensure_teams().split_2d(parent, xrange, mailbox_bytes(xconfig, xmask), mailbox_bytes(yconfig, ymask));
    configure(*xteam, xconfig, xmask);
    configure(*yteam, yconfig, ymask);
  });
}

int nvshmemx_team_get_uniqueid(nvshmemx_team_uniqueid_t* id) {
  return host::status_of(__func__, [&] { required(id, "id") = runtime::job().member_finder().new_id(); });
}

int nvshmemx_team_init(nvshmem_team_t* team, nvshmem_team_config_t* config, long config_mask, int npes,
                       int my_index) {
  return host::status_of(__func__, [&] {
    required(team, "the new team") = NVSHMEM_TEAM_INVALID;
    if ((config_mask & NVSHMEM_TEAM_CONFIG_MASK_UNIQUEID) == 0) {
      throw Error(
          Status::invalid_value,
          "the members find each other by an id. Put one from nvshmemx_team_get_uniqueid in the config, and "
          "NVSHMEM_TEAM_CONFIG_MASK_UNIQUEID in the mask.");
    }
    *team = ensure_teams().join(required(config, "config").uniqueid, npes, my_index,
                                mailbox_bytes(config, config_mask));
    configure(*team, config, config_mask);
  });
}

void nvshmem_team_get_config(nvshmem_team_t team, nvshmem_team_config_t* config) {
  if (team == NVSHMEM_TEAM_INVALID) return;
  host::or_end_job(__func__, [&] {
    const runtime::Team& found = ensure_teams().at(team);
    required(config, "config") = NVSHMEM_TEAM_CONFIG_INITIALIZER;
    config->num_contexts = found.num_contexts;
    config->uniqueid = found.unique_id;
    config->mailbox_bytes = found.area_bytes;
  });
}

void nvshmem_team_destroy(nvshmem_team_t team) {
  if (team != NVSHMEM_TEAM_INVALID) host::release(__func__, [&] { ensure_teams().destroy(team); });
}
