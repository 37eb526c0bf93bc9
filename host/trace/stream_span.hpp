// How host and stream calls tell the trace what they do. All of it does nothing unless the job is traced.
#pragma once

#include <cuda_runtime_api.h>

#include <heddle/abi/trace.hpp>

#include "runtime/session.hpp"

namespace heddle::host {

/// Describes the host call that this thread is in, as one with `pe` alone.
abi::TraceEvent trace_one_sided(const runtime::Session& session, abi::Kind kind, int pe, uint64_t bytes);
/// The same for a collective.
abi::TraceEvent trace_collective(const runtime::Session& session, const abi::Call& call, int team,
                                 int channel, uint64_t bytes);

/// Puts a small kernel before what the call enqueues and one after it, which time it on every replay too.
class StreamSpan {
 public:
  StreamSpan(const runtime::Session& session, const abi::TraceEvent& call, cudaStream_t stream);
  /// `record` is where a collective's kernel leaves its call, with the algorithm and the route.
  void end(const abi::Call* record = nullptr);

 private:
  const abi::State& state_;
  abi::TraceEvent event_;
  cudaStream_t stream_;
};

}  // namespace heddle::host
