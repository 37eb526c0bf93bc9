#include "host/trace/stream_span.hpp"

#include <atomic>

#include "host/streams/order.hpp"
#include "host/trace/gpu_log.hpp"
#include "host/trace/stamp_kernels.hpp"
#include "runtime/lifecycle.hpp"
#include "runtime/trace/trace.hpp"

namespace heddle::host {

abi::TraceEvent trace_one_sided(const runtime::Session& session, abi::Kind kind, int pe, uint64_t bytes) {
  abi::TraceEvent event{};
  if (session.state().trace == nullptr) return event;
  event.kind = kind;
  event.pe = pe;
  event.bytes = bytes;
  event.route = (session.reach(pe) & abi::kReachMapped) != 0 ? abi::Route::peer : abi::Route::network;
  runtime::current_trace()->recorder().describe_call(event, true);
  return event;
}

abi::TraceEvent trace_collective(const runtime::Session& session, const abi::Call& call, int team,
                                 int channel, uint64_t bytes) {
  abi::TraceEvent event{};
  if (session.state().trace == nullptr) return event;
  abi::describe(event, call);
  event.bytes = bytes;
  event.team = static_cast<int16_t>(team);
  event.channel = static_cast<int16_t>(channel);
  event.first_member = static_cast<int16_t>(session.pe_of(team, 0));
  event.members = static_cast<int16_t>(session.team(team).size);
  runtime::current_trace()->recorder().describe_call(event, false);
  return event;
}

StreamSpan::StreamSpan(const runtime::Session& session, const abi::TraceEvent& call, cudaStream_t stream)
    : state_(session.state()), event_(call), stream_(stream) {
  static std::atomic<uint32_t> spans{0};
  if (state_.trace == nullptr) return;
  event_.traced = abi::Traced::stream_start;
  event_.captured = is_capturing(stream);
  event_.name = number_for_trace(runtime::current_trace()->recorder().current_call());
  event_.serial = spans++;
  launch_stamp(state_, event_, nullptr, stream_);
}

void StreamSpan::end(const abi::Call* record) {
  if (state_.trace == nullptr) return;
  event_.traced = abi::Traced::stream_end;
  launch_stamp(state_, event_, record, stream_);
}

}  // namespace heddle::host
