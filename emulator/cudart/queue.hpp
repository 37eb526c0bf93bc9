// Streams as queues of work, each served by a thread of its own. One mutex guards them all, with their
// events and captures: every function here expects the caller to hold it.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "emulator/cudart/api.hpp"

namespace heddle::emulator {

using Lock = std::unique_lock<std::mutex>;
using Work = std::function<void()>;

/// A point in a stream.
struct Marker {
  bool reached = false;
  uint64_t nanoseconds = 0;
};
using Markers = std::vector<std::shared_ptr<Marker>>;

struct Capture;

/// A point in a capture: how many steps of each of its streams come before.
struct CapturePoint {
  std::shared_ptr<Capture> capture;
  std::vector<size_t> steps;
};

struct Task {
  Work work;
  Markers after;
  std::shared_ptr<Marker> end;
};

struct Stream {
  unsigned long long id = 0;
  int device = 0;
  unsigned flags = 0;
  int priority = 0;
  bool legacy = false;
  bool is_default = false;  ///< the legacy stream, or that of a thread
  bool destroyed = false;
  std::shared_ptr<Marker> tail;
  std::deque<Task> tasks;
  std::condition_variable has_tasks;
  std::thread server;
  CapturePoint captured;  // Its capture is null unless the stream is capturing.
  size_t capture_branch = 0;
};

/// The objects behind one kind of handle, so that a stale handle is refused.
template <class Handle, class T>
class Handles {
 public:
  Handle add(std::shared_ptr<T> object) {
    const auto handle = reinterpret_cast<Handle>(object.get());
    objects_[handle] = std::move(object);
    return handle;
  }
  const std::shared_ptr<T>& operator[](Handle handle) const {
    const auto found = objects_.find(handle);
    require(found != objects_.end(), cudaErrorInvalidResourceHandle);
    return found->second;
  }
  void remove(Handle handle) { require(objects_.erase(handle) == 1, cudaErrorInvalidResourceHandle); }
  [[nodiscard]] auto begin() const { return objects_.begin(); }
  [[nodiscard]] auto end() const { return objects_.end(); }

 private:
  std::map<Handle, std::shared_ptr<T>> objects_;
};

/// State that is never destroyed, because streams may still run while the process exits.
template <class T>
T& immortal() {
  static T* const instance = new T;
  return *instance;
}

Lock lock_streams();
const Handles<cudaStream_t, Stream>& all_streams();

cudaStream_t create_stream(unsigned flags, int priority);
/// Its queued work still runs.
void destroy_stream(Lock& lock, cudaStream_t handle);
/// All that the program has made on the device. They are idle.
void destroy_streams_of(Lock& lock, int device);
void destroy_events_of(int device);
/// Also takes the handles of the default streams.
Stream& find_stream(cudaStream_t handle);
/// Whether work in one of the two waits for earlier work in the other.
bool implicitly_ordered(const Stream& a, const Stream& b);

/// What must be reached before new work in `stream` can start.
Markers backlog(const Stream& stream);
Markers device_backlog(int device);
bool reached(const Markers& markers);
/// Throws if a kernel has failed meanwhile.
void wait_for(Lock& lock, const Markers& markers);

/// Returns the marker at the end of `work`, which may be empty. After a kernel has failed, work is dropped.
std::shared_ptr<Marker> enqueue(Stream& stream, Work work, const Markers& after = {});
/// Does `work` in its place in the stream, but on the calling thread.
void run_in_order(Lock& lock, Stream& stream, const Work& work);

}  // namespace heddle::emulator
