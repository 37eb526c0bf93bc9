// The long mode of the random programs: kernels draw the calls and check the results themselves.
#pragma once

#include <heddle/abi/call.hpp>

namespace heddle::test {

inline constexpr int kSoakTeams = 3;
inline constexpr int kMostSoakPes = 16;
/// Elements from one member to another, for a block and for a grid: enough to spread over several blocks.
inline constexpr size_t kMostPerBlock = 1200;
inline constexpr size_t kMostPerGrid = 70000;

struct SoakTeam {
  int handle;  ///< negative on other PEs
  int size;
};

/// What one block, or the grid, works on.
struct Lane {
  uint32_t* src;
  uint32_t* dst;
  uint32_t* counts;     ///< of an alltoallv
  uint32_t* marks;      ///< what is put before a barrier: kSoakTeams x 2 x kMostSoakPes
  uint32_t* local_src;  ///< the only one that is not symmetric
};

struct Mistake {
  uint32_t total = 0;
  abi::Kind kind{};  ///< this and the rest: of the first one
  abi::Scope scope{};
  uint64_t call = 0;
  size_t count = 0;
  size_t index = 0;
};

struct Soak {
  SoakTeam teams[kSoakTeams];
  const Lane* lanes;
  uint64_t seed;
  uint32_t calls;  ///< per lane
  uint32_t most_delay_us;
  bool puts;  ///< whether puts reach every PE, as values in registers then do
  Mistake* mistake;
};

/// Each block runs a program of its own on its own channel, at thread, warp and block scope.
void soak_blocks(const Soak& soak, unsigned blocks, unsigned threads);
/// All blocks run one program on the first lane.
void soak_grid(const Soak& soak, unsigned blocks, unsigned threads);

}  // namespace heddle::test
