// The stream and event calls.
#include <algorithm>

#include "emulator/cudart/capture.hpp"

using namespace heddle::emulator;

namespace {

constexpr int kLeastPriority = 0;
constexpr int kGreatestPriority = -5;

struct Event {
  unsigned flags = 0;
  int device = active_device();
  std::shared_ptr<Marker> marker;
  CapturePoint captured;
};

Handles<cudaEvent_t, Event>& events() { return immortal<Handles<cudaEvent_t, Event>>(); }

/// What the host must see reached before the stream counts as idle.
Markers host_view(cudaStream_t handle) {
  const Stream& stream = usable_stream(handle);
  if (stream.captured.capture) spoil(*stream.captured.capture, cudaErrorStreamCaptureUnsupported);
  refuse_during_capture();
  return stream.legacy ? backlog(stream) : Markers{stream.tail};
}

Markers host_view(cudaEvent_t handle) {
  const Event& event = *events()[handle];
  if (event.captured.capture) {
    require(!event.captured.capture->ended);
    spoil(*event.captured.capture, cudaErrorCapturedEvent);
  }
  return {event.marker};
}

template <class Handle>
cudaError_t synchronize(Handle handle) {
  return api([&] {
    Lock lock = lock_streams();
    wait_for(lock, host_view(handle));
  });
}

template <class Handle>
cudaError_t query(Handle handle) {
  return api([&] {
    const Lock lock = lock_streams();
    const bool idle = reached(host_view(handle));
    require_no_sticky_error();
    return idle ? cudaSuccess : cudaErrorNotReady;
  });
}

template <class Body>
cudaError_t with_stream(cudaStream_t handle, Body body) {
  return api([&] {
    const Lock lock = lock_streams();
    body(usable_stream(handle));
  });
}

template <class T, class Field>
cudaError_t read_field(cudaStream_t handle, Field Stream::* field, T* value) {
  return api([&] {
    const Lock lock = lock_streams();
    out(value) = find_stream(handle).*field;
  });
}

}  // namespace

void heddle::emulator::destroy_events_of(int device) {
  std::vector<cudaEvent_t> made;
  for (const auto& [handle, event] : events()) {
    if (event->device == device) made.push_back(handle);
  }
  for (cudaEvent_t handle : made) events().remove(handle);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return api([&] {
    require(stream != nullptr && flags <= cudaStreamNonBlocking);
    const Lock lock = lock_streams();
    *stream = create_stream(flags, std::clamp(priority, kGreatestPriority, kLeastPriority));
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, kLeastPriority);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return api([&] {
    Lock lock = lock_streams();
    destroy_stream(lock, stream);
  });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least != nullptr) *least = kLeastPriority;
  if (greatest != nullptr) *greatest = kGreatestPriority;
  return cudaSuccess;
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return read_field(stream, &Stream::flags, flags);
}
cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return read_field(stream, &Stream::id, id);
}
cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* device) {
  return read_field(stream, &Stream::device, device);
}
cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return read_field(stream, &Stream::priority, priority);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return synchronize(stream); }
cudaError_t cudaStreamQuery(cudaStream_t stream) { return query(stream); }

cudaError_t cudaDeviceSynchronize() {
  return api([] {
    Lock lock = lock_streams();
    synchronize_device(lock);
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t handle, cudaHostFn_t function, void* data) {
  return with_stream(handle, [&](Stream& stream) {
    require(function != nullptr);
    submit(stream, [=] { function(data); });
  });
}

cudaError_t cudaStreamAddCallback(cudaStream_t handle, cudaStreamCallback_t callback, void* data,
                                  unsigned flags) {
  return with_stream(handle, [&](Stream& stream) {
    require(callback != nullptr && flags == 0);
    if (stream.captured.capture) spoil(*stream.captured.capture, cudaErrorStreamCaptureUnsupported);
    enqueue(stream, [=] { callback(handle, cudaSuccess, data); });
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t event_handle, unsigned flags) {
  return with_stream(handle, [&](Stream& stream) {
    require(flags == cudaEventWaitDefault, cudaErrorNotSupported);
    const Event& event = *events()[event_handle];
    if (event.captured.capture) {
      follow(stream, event.captured);
    } else if (!stream.captured.capture) {
      enqueue(stream, nullptr, {event.marker});
    } else if (event.marker) {
      spoil(*stream.captured.capture, cudaErrorStreamCaptureIsolation);
    }
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return api([&] {
    require(event != nullptr &&
            flags <= (cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess));
    const Lock lock = lock_streams();
    *event = events().add(std::make_shared<Event>(Event{.flags = flags, .marker = {}, .captured = {}}));
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, cudaEventDefault); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return api([&] {
    const Lock lock = lock_streams();
    events().remove(event);
  });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event_handle, cudaStream_t handle, unsigned flags) {
  return with_stream(handle, [&](Stream& stream) {
    require(flags == cudaEventRecordDefault, cudaErrorNotSupported);
    Event& event = *events()[event_handle];
    event.captured = stream.captured;
    event.marker = stream.captured.capture ? nullptr : enqueue(stream, nullptr);
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return cudaEventRecordWithFlags(event, stream, cudaEventRecordDefault);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) { return synchronize(event); }
cudaError_t cudaEventQuery(cudaEvent_t event) { return query(event); }

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return api([&] {
    const Lock lock = lock_streams();
    const Markers markers = {host_view(start).front(), host_view(end).front()};
    const bool timed = ((events()[start]->flags | events()[end]->flags) & cudaEventDisableTiming) == 0;
    require(timed && markers[0] && markers[1], cudaErrorInvalidResourceHandle);
    if (!reached(markers)) return cudaErrorNotReady;
    const auto elapsed = static_cast<int64_t>(markers[1]->nanoseconds - markers[0]->nanoseconds);
    out(milliseconds) = static_cast<float>(static_cast<double>(elapsed) / 1e6);
    return cudaSuccess;
  });
}
