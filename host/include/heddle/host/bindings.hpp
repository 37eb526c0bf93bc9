// What the Python package needs of the library beside <heddle/host.hpp>. It changes with that package.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

struct CUmod_st;

#pragma GCC visibility push(default)
/// Each throws heddle::host::Exception, in the name `call`, which must outlive the job.
namespace heddle::detail::bindings {

/// Whether this thread has a CUDA context. It needs no init.
bool has_chosen_gpu();
/// Collective. Takes the current GPU, if init has not.
void finish_init(const char* call);
/// After the last finalize, the heap and every way to it stay mapped until the process ends.
void keep_memory(const char* call);

/// Collective over the world, on the host alone. Gives every PE's bytes.
std::vector<std::string> gather(const char* call, const std::string& mine);

uint64_t make_team_id(const char* call);
/// Called by the members only. Gives the handle.
int join_team(const char* call, uint64_t id, int size, int rank, size_t mailbox_bytes);
int split_team(const char* call, int parent, int start, int stride, int size, size_t mailbox_bytes);
void destroy_team(const char* call, int team);

/// As nvshmemx_cumodule_init.
void initialize_module(const char* call, CUmod_st* module);

}  // namespace heddle::detail::bindings
#pragma GCC visibility pop
