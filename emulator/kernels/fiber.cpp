#include "emulator/kernels/fiber.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <mutex>

#include "emulator/execution.hpp"
#include "emulator/kernels/sanitizer.hpp"

namespace heddle::emulator {
namespace {

namespace context = boost::context::detail;

constexpr size_t kStackBytes = size_t{576} << 10;  // A GPU thread may have 512 KiB.
constexpr size_t kGuardBytes = size_t{64} << 10;
constexpr size_t kCacheLine = 64;
// A guarded stack takes two of the 65,530 mappings that Linux allows a process.
constexpr size_t kMaxGuardedStacks = 20000;

struct StackPool {
  std::mutex mutex;
  std::vector<char*> stacks;
  size_t mapped = 0;
};

StackPool& pool() {
  static auto* const instance = new StackPool;
  return *instance;
}

char* map_stack(size_t number) {
  const size_t guard = (kGuardBytes + getpagesize() - 1) / getpagesize() * getpagesize();
  void* mapping = mmap(nullptr, guard + kStackBytes + 64 * kCacheLine, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (mapping == MAP_FAILED || (number < kMaxGuardedStacks && mprotect(mapping, guard, PROT_NONE) != 0)) {
    fatal("cannot map a stack for CUDA thread number " + std::to_string(number) + ": " +
          std::strerror(errno) + ". Lower HEDDLE_EMULATE_SMS, or raise ulimit -v or vm.max_map_count.");
  }
  // Staggered, or the tops of all stacks would share one cache set.
  return static_cast<char*>(mapping) + guard + number % 64 * kCacheLine;
}

}  // namespace

StackCache::~StackCache() {
  const std::lock_guard lock(pool().mutex);
  pool().stacks.insert(pool().stacks.end(), stacks_.begin(), stacks_.end());
}

char* StackCache::take() {
  std::unique_lock lock(pool().mutex, std::defer_lock);
  if (stacks_.empty()) lock.lock();
  std::vector<char*>& source = stacks_.empty() ? pool().stacks : stacks_;
  if (source.empty()) return map_stack(pool().mapped++);
  char* stack = source.back();
  source.pop_back();
  return stack;
}

void Fiber::start(Entry entry, StackCache& stacks) {
  entry_ = entry;
  stack_ = stacks.take();
  self_ = context::make_fcontext(stack_ + kStackBytes, kStackBytes, enter);
}

void Fiber::resume() {
  void* fake_stack = nullptr;
  if (sanitized()) __sanitizer_start_switch_fiber(&fake_stack, stack_, kStackBytes);
  self_ = context::jump_fcontext(self_, this).fctx;
  if (sanitized()) __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
}

void Fiber::discard(StackCache& stacks) {
  // Frames that never returned have left their red zones behind.
  if (sanitized()) __asan_unpoison_memory_region(self_, stack_ + kStackBytes - static_cast<char*>(self_));
  stacks.give_back(stack_);
  stack_ = nullptr;
}

void Fiber::leave() {
  switch_to_scheduler(nullptr);
  __builtin_trap();
}

void Fiber::enter(context::transfer_t from) {
  auto* fiber = static_cast<Fiber*>(from.data);
  fiber->scheduler_ = from.fctx;
  if (sanitized())
    __sanitizer_finish_switch_fiber(nullptr, &fiber->scheduler_stack_, &fiber->scheduler_stack_bytes_);
  fiber->entry_();
}

void Fiber::switch_to_scheduler(void** fake_stack) {
  if (sanitized()) __sanitizer_start_switch_fiber(fake_stack, scheduler_stack_, scheduler_stack_bytes_);
  scheduler_ = context::jump_fcontext(scheduler_, nullptr).fctx;
  if (sanitized()) __sanitizer_finish_switch_fiber(fake_stack_, nullptr, nullptr);
}

}  // namespace heddle::emulator
