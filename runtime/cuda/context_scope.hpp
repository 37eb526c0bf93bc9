#pragma once

struct CUctx_st;

namespace heddle::runtime {

/// While it lives, `context` is current, and this thread may allocate and wait even if the program is
/// capturing a graph. A null context leaves the current one, and a thread that had none keeps the new one.
class ContextScope {
 public:
  explicit ContextScope(CUctx_st* context);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  CUctx_st* displaced_ = nullptr;
  int capture_mode_ = 0;
};

}  // namespace heddle::runtime
