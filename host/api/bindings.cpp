// The calls of <heddle/host/bindings.hpp>.
#include <heddle/host/bindings.hpp>

#include "host/api/boundary.hpp"
#include "host/api/loaded_code.hpp"
#include "runtime/resources.hpp"

namespace heddle::detail::bindings {

using host::or_throw;

bool has_chosen_gpu() { return runtime::has_current_context(); }

void finish_init(const char* call) {
  or_throw(call, [] { runtime::ensure_session(); });
}

void keep_memory(const char* call) {
  or_throw(call, [] { runtime::ensure_session().keep_memory(); });
}

std::vector<std::string> gather(const char* call, const std::string& mine) {
  return or_throw(call, [&] { return runtime::job().world(call).gather_bytes([&] { return mine; }); });
}

uint64_t make_team_id(const char* call) {
  return or_throw(call, [] { return runtime::job().member_finder().new_id(); });
}

int join_team(const char* call, uint64_t id, int size, int rank, size_t mailbox_bytes) {
  return or_throw(
      call, [&] { return runtime::ensure_session().resources().teams.join(id, size, rank, mailbox_bytes); });
}

int split_team(const char* call, int parent, int start, int stride, int size, size_t mailbox_bytes) {
  return or_throw(call, [&] {
    return runtime::ensure_session().resources().teams.split_strided(parent, {start, stride, size},
                                                                     mailbox_bytes);
  });
}

void destroy_team(const char* call, int team) {
  or_throw(call, [&] { runtime::ensure_session().resources().teams.destroy(team); });
}

void initialize_module(const char* call, CUmod_st* module) {
  or_throw(call, [&] { host::write_state(module, runtime::ensure_session().state()); });
}

}  // namespace heddle::detail::bindings
