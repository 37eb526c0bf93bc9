// The control plane: what the PEs of a job say to each other on the host, over sockets.
// Messages and the users' docs call it the control channel. In code, a channel is a lane of collectives.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/descriptor.hpp"
#include "bootstrap/options.hpp"

namespace heddle::bootstrap {

/// Distinct world PEs, the caller among them, in the same order on all.
using Members = std::span<const int>;

/// The collective host call that a PE is in.
struct Waiting {
  std::string call;
  std::vector<int> members;
  /// The first member collects, and so knows who is missing. The others await that member.
  std::vector<int> awaited;
  std::chrono::milliseconds waited;
};

/// The first tag of each part that sends messages.
enum Tags : uint16_t {
  kDiagnosisTags = 0x100,
  kNetworkTags = 0x200,
  kTeamTags = 0x300,
  kTestTags = 0x400,
  kTraceTags = 0x500
};

class Membership;

/// Collective calls take a description, such as "nvshmem_malloc(1024)". Members whose descriptions differ
/// end the job with both named. So does a PE that dies, or leaves without `close`: no call reports it.
/// One thread at a time makes collective calls; the other calls are for any thread.
class ControlPlane {
 public:
  /// Joins the job; collective. Throws Error.
  explicit ControlPlane(const Options& options);
  /// Without `close`, the other PEs take this as leaving without finalize.
  ~ControlPlane();
  ControlPlane(const ControlPlane&) = delete;
  ControlPlane& operator=(const ControlPlane&) = delete;

  /// Leaves the job: a barrier, after which no callback runs and PEs may exit or join again.
  void close(std::string_view call = "nvshmem_finalize()");

  /// What the others are told if this PE exits without `close`: a literal, or "" for nothing in particular.
  void excuse_leaving(const char* sentence);

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;
  [[nodiscard]] Members world() const;
  /// "single process", "PMIx", "PMI", "MPI" or "unique id".
  [[nodiscard]] std::string_view launcher() const;
  [[nodiscard]] const std::string& host_name(int pe) const;
  /// The lowest PE on the host of `pe`.
  [[nodiscard]] int host(int pe) const;
  /// The lowest PE with which `pe` can share descriptors: same host and same network namespace.
  [[nodiscard]] int descriptor_group(int pe) const;

  /// Every member's bytes, in member order. Lengths may differ; all together hold at most 64 MiB.
  std::vector<std::string> allgather_bytes(Members members, std::string_view call, std::string_view mine);
  template <class T>
    requires std::is_trivially_copyable_v<T>
  std::vector<T> allgather(Members members, std::string_view call, const T& mine) {
    std::vector<T> all(members.size());
    allgather_into(members, call, &mine, sizeof(T), all.data());
    return all;
  }
  void barrier(Members members, std::string_view call);
  /// Offers `fd` (negative: none) to the members. Entry i is a copy of member i's offer; it is empty if
  /// that member is the caller, offered none, or is in another `descriptor_group`.
  std::vector<Descriptor> share_descriptor(Members members, std::string_view call, int fd);

  /// Queues a message, to this PE too, and returns. Messages to one PE arrive in order.
  /// One that finds no handler for its tag is dropped.
  void send(int pe, uint16_t tag, std::string_view payload);
  /// Callbacks run on the monitor thread, one at a time. They may send and end the job, but not block.
  /// An empty function removes a callback, and on return it is no longer running.
  void on_message(uint16_t tag, std::function<void(int from, std::string_view payload)> handler);
  /// Runs every kTickPeriod.
  void on_tick(std::function<void()> tick);
  static constexpr std::chrono::milliseconds kTickPeriod{50};
  /// Is asked again and again once the job is being ended, until it says yes or kLastWordsLimit has passed.
  /// Meanwhile messages from kTraceTags on are still delivered.
  void on_last_words(std::function<bool()> are_said);
  static constexpr std::chrono::milliseconds kLastWordsLimit{3000};
  /// Runs on the caller's thread as it enters a collective call. Not for use during one.
  void on_collective(std::function<void(Members)> entered) { entered_ = std::move(entered); }
  /// Runs on every PE when the job is ended, after the message is out and before the process exits.
  /// It may wait a few seconds, for kernels to stop.
  void on_end(std::function<void(int status)> hook);

  [[nodiscard]] std::optional<Waiting> waiting() const;
  /// The description of the last collective call that this PE entered.
  [[nodiscard]] std::string last_call() const;

  /// Makes every PE exit with `status`. Of several PEs that call it, one has its message printed,
  /// as "heddle: PE n: message". An empty message prints nothing.
  [[noreturn]] void end_job(int status, std::string_view message);

 private:
  void allgather_into(Members members, std::string_view call, const void* mine, size_t bytes, void* all);

  std::shared_ptr<Membership> membership_;
  std::function<void(Members)> entered_;
  bool closed_ = false;
};

}  // namespace heddle::bootstrap
