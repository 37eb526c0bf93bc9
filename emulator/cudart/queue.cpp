#include "emulator/cudart/queue.hpp"

#include <utility>

#include "heddle_emulator/thread_hooks.hpp"

namespace heddle::emulator {
namespace {

struct Queues {
  std::mutex mutex;
  std::condition_variable marker_reached;
  Handles<cudaStream_t, Stream> streams;
  std::map<int, cudaStream_t> legacy_streams;
};

Queues& queues() { return immortal<Queues>(); }

struct PerThreadStreams {
  std::map<int, cudaStream_t> by_device;

  ~PerThreadStreams() {
    Lock lock = lock_streams();
    for (const auto& [device, handle] : by_device) destroy_stream(lock, handle);
  }
};

void add_unless_reached(Markers& markers, const std::shared_ptr<Marker>& marker) {
  if (marker && !marker->reached) markers.push_back(marker);
}

Task append_task(Stream& stream, const Markers& after) {
  Task task{.work = {}, .after = backlog(stream), .end = std::make_shared<Marker>()};
  for (const auto& marker : after) add_unless_reached(task.after, marker);
  stream.tail = task.end;
  return task;
}

void perform(Lock& lock, Task task) {
  queues().marker_reached.wait(lock, [&] { return reached(task.after); });
  if (task.work) {
    lock.unlock();
    if (sticky_error() == 0) task.work();
    task.work = nullptr;
    lock.lock();
  }
  *task.end = {.reached = true, .nanoseconds = nanoseconds()};
  queues().marker_reached.notify_all();
}

void serve(const std::shared_ptr<Stream>& stream) {
  Lock lock = lock_streams();
  while (true) {
    stream->has_tasks.wait(lock, [&] { return stream->destroyed || !stream->tasks.empty(); });
    if (stream->tasks.empty()) break;
    Task task = std::move(stream->tasks.front());
    stream->tasks.pop_front();
    perform(lock, std::move(task));
  }
  queues().streams.remove(reinterpret_cast<cudaStream_t>(stream.get()));
}

Stream& default_stream(std::map<int, cudaStream_t>& by_device, bool legacy) {
  cudaStream_t& handle = by_device[active_device()];
  if (handle == nullptr) {
    handle = create_stream(cudaStreamDefault, 0);
    queues().streams[handle]->legacy = legacy;
    queues().streams[handle]->is_default = true;
  }
  return *queues().streams[handle];
}

}  // namespace

Lock lock_streams() { return Lock(queues().mutex); }
const Handles<cudaStream_t, Stream>& all_streams() { return queues().streams; }

cudaStream_t create_stream(unsigned flags, int priority) {
  static unsigned long long streams_made = 0;
  auto stream = std::make_shared<Stream>();
  stream->id = ++streams_made;
  stream->device = active_device();
  stream->flags = flags;
  stream->priority = priority;
  return queues().streams.add(std::move(stream));
}

void destroy_stream(Lock& lock, cudaStream_t handle) {
  Stream& stream = *queues().streams[handle];
  require(!std::exchange(stream.destroyed, true), cudaErrorInvalidResourceHandle);
  std::thread server = std::move(stream.server);
  stream.has_tasks.notify_one();
  if (!server.joinable()) {
    queues().streams.remove(handle);
  } else if (stream.tail->reached) {
    lock.unlock();
    server.join();
    lock.lock();
  } else {
    server.detach();
  }
}

void destroy_streams_of(Lock& lock, int device) {
  std::vector<cudaStream_t> made;
  for (const auto& [handle, stream] : queues().streams) {
    if (stream->device == device && !stream->is_default && !stream->destroyed) made.push_back(handle);
  }
  for (cudaStream_t handle : made) destroy_stream(lock, handle);
}

Stream& find_stream(cudaStream_t handle) {
  if (handle == nullptr || handle == cudaStreamLegacy) return default_stream(queues().legacy_streams, true);
  if (handle == cudaStreamPerThread) {
    thread_local PerThreadStreams per_thread;
    return default_stream(per_thread.by_device, false);
  }
  Stream& stream = *queues().streams[handle];
  require(!stream.destroyed, cudaErrorInvalidResourceHandle);
  return stream;
}

bool implicitly_ordered(const Stream& a, const Stream& b) {
  return a.device == b.device && (a.legacy || b.legacy) && ((a.flags | b.flags) & cudaStreamNonBlocking) == 0;
}

Markers backlog(const Stream& stream) {
  Markers markers;
  for (const auto& [handle, other] : queues().streams) {
    if (other.get() == &stream || implicitly_ordered(stream, *other))
      add_unless_reached(markers, other->tail);
  }
  return markers;
}

Markers device_backlog(int device) {
  Markers markers;
  for (const auto& [handle, stream] : queues().streams) {
    if (stream->device == device) add_unless_reached(markers, stream->tail);
  }
  return markers;
}

bool reached(const Markers& markers) {
  for (const auto& marker : markers) {
    if (marker && !marker->reached) return false;
  }
  return true;
}

void wait_for(Lock& lock, const Markers& markers) {
  queues().marker_reached.wait(lock, [&] { return reached(markers); });
  require_no_sticky_error();
}

std::shared_ptr<Marker> enqueue(Stream& stream, Work work, const Markers& after) {
  Task task = append_task(stream, after);
  if (!work && task.after.empty()) {
    *task.end = {.reached = true, .nanoseconds = nanoseconds()};
    return task.end;
  }
  task.work = std::move(work);
  stream.tasks.push_back(std::move(task));
  if (!stream.server.joinable()) {
    stream.server = std::thread(serve, queues().streams[reinterpret_cast<cudaStream_t>(&stream)]);
  }
  stream.has_tasks.notify_one();
  return stream.tail;
}

void run_in_order(Lock& lock, Stream& stream, const Work& work) {
  Task task = append_task(stream, {});
  task.work = work;
  perform(lock, std::move(task));
  require_no_sticky_error();
}

}  // namespace heddle::emulator
