// The NVSHMEM calls under test, made from any scope. Each function returns when its call has.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace heddle::test {

enum class Scope : uint8_t { thread, warp, block, host, stream };
inline constexpr Scope kScopes[] = {Scope::thread, Scope::warp, Scope::block, Scope::host, Scope::stream};

enum class Verb : uint8_t { put, put_nbi, put_signal, put_signal_nbi, iput, get, get_nbi, iget };

/// `width` chooses the names: putmem (or iput8) for 1, float_put for 4, put128 for 16.
struct Move {
  Verb verb = Verb::put;
  size_t width = 1;
  void* dst = nullptr;
  const void* src = nullptr;
  size_t count = 0;
  int pe = 0;
  ptrdiff_t dst_stride = 1;
  ptrdiff_t src_stride = 1;
  uint64_t* signal = nullptr;
  uint64_t signal_value = 0;
  int signal_op = 0;
  unsigned threads = 0;  ///< of a warp or a block; by default its last warp is short
};

/// Makes the call, and then the quiet of its scope.
void issue(Scope scope, const Move& move);

/// Pairs of PEs bounce `count` words back and forth with put-with-signal, new data each time, from shared
/// memory that the group fills without a sync of its own. Returns how many words arrived wrong.
uint32_t wrong_in_ping_pong(Scope scope, uint32_t* inbox, uint64_t* signal, uint32_t count, uint32_t rounds);

/// Every thread of every PE draws a ticket from PE 0's `counter`. Returns this PE's tickets.
std::vector<uint64_t> draw_tickets(uint64_t* counter, uint32_t threads);

/// Adds 1 to PE 0's `total`, `rounds` times, by get and put under a lock on the last PE.
void add_under_lock(int* lock, int* total, int rounds);

/// The results of a fixed series of p, g and atomic calls on `pe`'s `word`, once for each type.
std::vector<int64_t> run_word_script(Scope scope, void* word, int pe);

inline constexpr size_t kWatched = 6;

/// What the tests and waits of a kernel say of kWatched variables. A wait is made only if it would return.
struct Verdict {
  int first;
  int all;
  size_t any;
  size_t some;
  size_t indices[kWatched];
  size_t waited_any;
  size_t waited_some;
};

/// T is short or uint64_t. Without `each`, the scalar names compare every variable with `wanted[0]`.
template <class T>
Verdict judge(T* variables, const int* status, int compare, T* wanted, bool each);

/// PE 0 waits in turn for any, some and all of its `flags`, while each other PE, late, puts its number into
/// `data[pe]` and then sets `flags[pe]`. Returns how many numbers PE 0 found missing behind a flag.
uint32_t missing_behind_flags(int* flags, int* data);

/// Starts a kernel that sets `signal[1]` and then waits until `signal[0]` is 1. Returns once it runs.
void start_waiting_kernel(uint64_t* signal, struct CUstream_st* stream);

struct Answers {
  int my_pe, n_pes;
  int team_rank, team_size;
  int in_world, in_team;  ///< the team's rank 0 as a world PE, and the last world PE as a rank of the team
  void* peer;
  void* outside;
  void* multicast;
  int version[5];
  char name[256];
};

Answers ask(Scope scope, int team, void* symmetric, int pe);

/// Runs the collectives that only the NVSHMEM face has, and the untyped ones, in one block.
struct OddCollectives {
  double* located;   ///< pairs: source first, then the maxloc result
  int* spread;       ///< alltoalls: one element a PE at stride 2 from the first 2n, to stride 3 behind them
  char* characters;  ///< own character, then broadcastmem from the last PE, then n from fcollectmem
};
void run_odd_collectives(const OddCollectives& buffers);

/// A product of complex doubles or a sum of complex floats, by a warp.
void reduce_complex_in_kernel(bool multiplies, void* dst, const void* src, size_t count);

}  // namespace heddle::test
