// Where a host call was made: under which name, and on which stream, if any.
#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "runtime/session.hpp"

namespace heddle::host {

struct Site {
  /// A plain host call: it runs on the library's own stream, and waits.
  explicit Site(const char* name) : call(name) {}
  Site(const char* name, cudaStream_t stream) : call(name), on_stream(true), user_stream(stream) {}

  [[nodiscard]] cudaStream_t stream(const runtime::Session& session) const {
    return on_stream ? user_stream : session.stream();
  }
  /// Whether the host's quiet and barrier are to complete the call.
  [[nodiscard]] bool leaves_to_quiet() const { return std::string_view(call).ends_with("_nbi_on_stream"); }
  void finish(const runtime::Session& session) const {
    if (!on_stream) session.synchronize_stream();
  }

  const char* call;
  bool on_stream = false;
  cudaStream_t user_stream = nullptr;
};

}  // namespace heddle::host
