// Puts and gets from heap to heap, by the network's own RMA and with no copy.
//
// Every PE registers its heap chunk by chunk. A request names the origin's side by address and key, and the
// target's proxy makes the move: it reads for a put, and writes for a get. So no PE keeps another's keys,
// and a move takes its place among the origin's other requests.
#pragma once

#include <map>

#include "runtime/network/ordered_messages.hpp"

namespace heddle::runtime::network {

/// One thread at a time uses it, as it does the engine.
class DirectMoves {
 public:
  DirectMoves(Engine& engine, char* local) : engine_(engine), local_(local) {}

  /// These two take offsets in the span. The chunks are the same on all PEs.
  void add_chunk(uint64_t offset, uint64_t bytes);
  void remove_chunk(uint64_t offset) { chunks_.erase(offset); }

  /// At the origin. Cuts the request at the end of a chunk on either side, and gives the key to send with it.
  std::string_view prepare(Message& request) const;
  /// At the target.
  void start(const Message& request, std::string_view key);
  /// Answers the moves that are complete. Says whether there were any.
  bool finish(OrderedMessages& messages);

 private:
  struct Chunk {
    uint64_t end;
    std::unique_ptr<Registration> registration;
  };
  [[nodiscard]] const Chunk& chunk_at(uint64_t offset) const;

  Engine& engine_;
  char* local_;
  std::map<uint64_t, Chunk> chunks_;
  uint64_t tickets_ = 0;
  std::map<uint64_t, Message> under_way_;  ///< by ticket
};

/// Makes what the adapter has written to this PE's heap visible to kernels, those of its peers too.
void flush_adapter_writes();

}  // namespace heddle::runtime::network
