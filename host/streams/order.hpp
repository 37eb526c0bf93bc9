// Keeps the calls that share something in the order in which the host made them, on whichever streams.
//
// Each call leaves an event, for which a later one on another stream waits. Calls in a capture are ordered
// among themselves; when their graph runs is up to the program.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace heddle::host {

/// What a call has to itself while it runs.
struct Claim {
  enum Of : uint8_t { channels, sends, receives, experts, nothing };

  Of of;
  int team = 0;   ///< or what tells one exchange between experts from the others
  int first = 0;  ///< this and the next: a range of channels, or of PEs
  int end = 0;
  /// Of this PE's share of the GPU: what the call's blocks take, and again if its successor may wait beside
  /// it.
  float room = 0;
  float room_beside = 0;
};

struct Lane;

/// From before a call's launch until after it.
class Turn {
 public:
  /// Makes `stream` wait for earlier calls with claims that meet these, and for enough others to leave room.
  Turn(std::span<const Claim> claims, cudaStream_t stream);
  /// Follows the launch.
  void end();

 private:
  cudaStream_t stream_;
  std::vector<std::shared_ptr<Lane>> lanes_;
};

bool is_capturing(cudaStream_t stream);

/// Notes the work on `stream` so far, for `await_noted_work`. Captured work is left out.
void note_work(cudaStream_t stream);
/// Blocks the host.
void await_noted_work();

/// For finalize.
void forget_stream_calls() noexcept;

}  // namespace heddle::host
