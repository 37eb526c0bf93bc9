// A CUDA thread's stack and registers.
#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <cstddef>
#include <vector>

namespace heddle::emulator {

/// One OS thread's share of the process's stacks. Mapping a stack costs far more than running a thread.
class StackCache {
 public:
  StackCache() = default;
  StackCache(const StackCache&) = delete;
  StackCache& operator=(const StackCache&) = delete;
  ~StackCache();

  char* take();
  void give_back(char* stack) { stacks_.push_back(stack); }

 private:
  std::vector<char*> stacks_;
};

/// Built on Boost's bare context switch, because a failed kernel drops its threads without unwinding them.
class Fiber {
 public:
  using Entry = void (*)();

  [[nodiscard]] bool started() const { return stack_ != nullptr; }
  /// `entry` must end in `leave`.
  void start(Entry entry, StackCache& stacks);
  /// Runs the fiber until it suspends or leaves.
  void resume();
  void discard(StackCache& stacks);

  // Called on the fiber.
  void suspend() { switch_to_scheduler(&fake_stack_); }
  [[noreturn]] void leave();

 private:
  static void enter(boost::context::detail::transfer_t from);
  void switch_to_scheduler(void** fake_stack);

  Entry entry_ = nullptr;
  char* stack_ = nullptr;
  boost::context::detail::fcontext_t self_ = nullptr;
  boost::context::detail::fcontext_t scheduler_ = nullptr;
  // For AddressSanitizer.
  void* fake_stack_ = nullptr;
  const void* scheduler_stack_ = nullptr;
  size_t scheduler_stack_bytes_ = 0;
};

}  // namespace heddle::emulator
