#include "host/streams/order.hpp"

#include <algorithm>
#include <list>
#include <mutex>

#include "host/kernels/check_cuda.hpp"
#include "host/streams/plan.hpp"

namespace heddle::host {

/// The calls with one claim, of which the event marks the last.
struct Lane {
  explicit Lane(const Claim& claim) : claim(claim) {
    check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
  }
  ~Lane() { cudaEventDestroy(event); }
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;

  Claim claim;  ///< with the most room that any of its unfinished calls may take
  cudaEvent_t event = nullptr;
  unsigned long long stream = 0;
};

namespace {

/// The latest comes last.
using Lanes = std::vector<std::shared_ptr<Lane>>;

struct Capture {
  unsigned long long id;
  Lanes lanes;
};

/// CUDA does not say when a capture ends, so the one that has gone longest without a call makes way.
constexpr size_t kMostCaptures = 64;

/// Never destroyed, since finalize may run during exit. Nothing that can block is called under its mutex.
struct Record {
  std::mutex mutex;
  Lanes eager;
  Lanes noted;
  std::list<Capture> captures;
};
Record& record() {
  static Record& only = *new Record;
  return only;
}

/// Lets this thread look at events while another captures a graph.
class BesideCaptures {
 public:
  BesideCaptures() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  ~BesideCaptures() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  BesideCaptures(const BesideCaptures&) = delete;
  BesideCaptures& operator=(const BesideCaptures&) = delete;

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

struct Place {
  bool captures;
  unsigned long long capture;
  unsigned long long stream;
};

Place place_of(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  Place place{};
  check_cuda(cudaStreamGetCaptureInfo(stream, &status, &place.capture), "cudaStreamGetCaptureInfo");
  place.captures = status != cudaStreamCaptureStatusNone;
  // A new stream can have the handle of one that was destroyed with work on it, though not within a capture.
  place.stream = reinterpret_cast<uintptr_t>(stream);
  if (!place.captures) check_cuda(cudaStreamGetId(stream, &place.stream), "cudaStreamGetId");
  return place;
}

Lanes& lanes_at(const Place& place) {
  if (!place.captures) return record().eager;
  std::list<Capture>& captures = record().captures;
  auto found = std::ranges::find(captures, place.capture, &Capture::id);
  if (found == captures.end()) found = captures.insert(found, {place.capture, {}});
  captures.splice(captures.begin(), captures, found);
  if (captures.size() > kMostCaptures) captures.pop_back();
  return found->lanes;
}

/// But not one that a Turn is about to record.
void drop_finished(Lanes& lanes) {
  const BesideCaptures beside;
  std::erase_if(lanes, [](const std::shared_ptr<Lane>& lane) {
    return lane.use_count() == 1 && cudaEventQuery(lane->event) == cudaSuccess;
  });
}

bool meet(const Claim& a, const Claim& b) {
  return a.of == b.of && a.team == b.team && a.first < b.end && b.first < a.end;
}

/// The lanes that must be done before a call with `claim` starts on `stream`.
///
/// Blocks wait for their counterparts, so PEs whose GPUs fill up with different calls would hang. They cannot
/// while all calls but the largest leave some room: that one then gets on everywhere.
Lanes lanes_before(const Lanes& lanes, const Claim& claim, unsigned long long stream) {
  Lanes before;
  float largest = claim.room + claim.room_beside;
  float others = 0;
  for (auto lane = lanes.rbegin(); lane != lanes.rend(); ++lane) {
    if ((*lane)->stream == stream) continue;
    const float room = (*lane)->claim.room + (*lane)->claim.room_beside;
    const bool crowds = claim.room > 0 && room > 0 && others + std::min(largest, room) > kMostRoom;
    if (meet((*lane)->claim, claim) || crowds) {
      before.push_back(*lane);
    } else {
      others += std::min(largest, room);
      largest = std::max(largest, room);
    }
  }
  return before;
}

/// Gives the claim's lane, now the latest.
std::shared_ptr<Lane> enter(Lanes& lanes, const Claim& claim, unsigned long long stream) {
  auto found = std::ranges::find_if(lanes, [&](const std::shared_ptr<Lane>& lane) {
    const Claim& other = lane->claim;
    return claim.of == Claim::nothing
               ? lane->stream == stream
               : meet(other, claim) && other.first == claim.first && other.end == claim.end;
  });
  if (found == lanes.end()) found = lanes.insert(found, std::make_shared<Lane>(claim));
  std::rotate(found, found + 1, lanes.end());
  Lane& lane = *lanes.back();
  lane.stream = stream;
  lane.claim.room = std::max(lane.claim.room, claim.room);
  lane.claim.room_beside = std::max(lane.claim.room_beside, claim.room_beside);
  return lanes.back();
}

}  // namespace

Turn::Turn(std::span<const Claim> claims, cudaStream_t stream) : stream_(stream) {
  const Place place = place_of(stream);
  Lanes before;
  {
    const std::lock_guard lock(record().mutex);
    Lanes& lanes = lanes_at(place);
    for (const Claim& claim : claims) {
      if (!place.captures && !lanes_before(lanes, claim, place.stream).empty()) drop_finished(lanes);
      std::ranges::move(lanes_before(lanes, claim, place.stream), std::back_inserter(before));
      lanes_.push_back(enter(lanes, claim, place.stream));
    }
  }
  for (const std::shared_ptr<Lane>& lane : before)
    check_cuda(cudaStreamWaitEvent(stream, lane->event), "cudaStreamWaitEvent");
}

void Turn::end() {
  for (const std::shared_ptr<Lane>& lane : lanes_)
    check_cuda(cudaEventRecord(lane->event, stream_), "cudaEventRecord");
}

bool is_capturing(cudaStream_t stream) { return place_of(stream).captures; }

void note_work(cudaStream_t stream) {
  constexpr size_t kMostUnchecked = 64;
  const Place place = place_of(stream);
  if (place.captures) return;
  std::unique_lock lock(record().mutex);
  if (record().noted.size() > kMostUnchecked) drop_finished(record().noted);
  const std::shared_ptr<Lane> lane = enter(record().noted, {Claim::nothing}, place.stream);
  lock.unlock();
  check_cuda(cudaEventRecord(lane->event, stream), "cudaEventRecord");
}

void await_noted_work() {
  std::unique_lock lock(record().mutex);
  if (record().noted.empty()) return;
  drop_finished(record().noted);
  const Lanes unfinished = record().noted;
  lock.unlock();
  const BesideCaptures beside;
  for (const std::shared_ptr<Lane>& lane : unfinished)
    check_cuda(cudaEventSynchronize(lane->event), "waiting for a stream's puts");
}

void forget_stream_calls() noexcept {
  const std::lock_guard lock(record().mutex);
  record().eager.clear();
  record().noted.clear();
  record().captures.clear();
}

}  // namespace heddle::host
