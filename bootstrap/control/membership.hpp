// This process's place in a job, and the monitor thread that serves it.
#pragma once

#include <atomic>
#include <thread>

#include "bootstrap/control/agreement.hpp"
#include "bootstrap/control/ending.hpp"

namespace heddle::bootstrap {

struct Callbacks {
  std::map<uint16_t, std::function<void(int, std::string_view)>> handlers;
  std::function<void()> tick;
  std::function<bool()> last_words;
  std::function<void(int)> end;
};

/// Open from `open` to `close`, and may be opened again. Only then does the loss of a PE end the job.
class Membership {
 public:
  Membership(std::unique_ptr<Launcher> launcher, const Options& options);
  ~Membership();

  void open(std::chrono::milliseconds timeout);
  void close(std::string_view call);
  /// Tells the others that this PE goes without `close`.
  void leave();
  [[noreturn]] void end(int status, std::string_view message);

  /// Waits for a callback that is running.
  void change_callbacks(const std::function<void(Callbacks&)>& change);

  const std::unique_ptr<Launcher> launcher;
  const pid_t owner = ::getpid();
  Mesh mesh;
  Agreements agreements;
  std::vector<int> world;
  std::atomic<const char*> excuse{""};  ///< see ControlPlane::excuse_leaving

 private:
  enum class Phase { closed, opening, open, closing };
  struct Loss {
    std::string how;
    Clock::time_point fatal_at;
  };

  void monitor();
  void dispatch(Delivery delivery);
  void note_loss(const Delivery& delivery);
  void check_losses();
  void check_deadline();
  void flush();
  bool has_said_last_words();
  [[noreturn]] void exit_process(int status);

  Ending ending_;
  std::atomic<Phase> phase_{Phase::closed};
  std::atomic<std::chrono::milliseconds> timeout_{};
  std::atomic<bool> stopping_{false};
  std::recursive_mutex callbacks_mutex_;
  Callbacks callbacks_;

  // The monitor's own.
  std::deque<Delivery> deliveries_;
  std::map<int, Loss> losses_;
  std::optional<Clock::time_point> last_words_until_;
  bool exiting_ = false;
  std::thread thread_;
};

}  // namespace heddle::bootstrap
