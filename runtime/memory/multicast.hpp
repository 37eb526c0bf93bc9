// An NVLS multicast object that mirrors the spans of some PEs.
#pragma once

#include <optional>

#include "runtime/memory/heap_memory.hpp"

namespace heddle::runtime {

class MulticastObject {
 public:
  /// Collective; `party` is in PE order. Throws SharedError, with nothing left behind.
  MulticastObject(const Party& party, const Gpu& gpu, const Survey& survey, const Span& span,
                  Backing& backing);

  /// Offset 0 of the mapping.
  [[nodiscard]] char* address() const { return as_pointer(addresses_->start); }
  [[nodiscard]] Binder& binder() { return *binder_; }

 private:
  Handle object_;
  Reservation addresses_;
  Mapping mapping_;
  std::optional<Binder> binder_;
};

}  // namespace heddle::runtime
