// The proxy's work for other PEs: it carries their requests out on this PE's memory.
//
// Only the copy engine touches that memory, so no kernel has to find room on the GPU. Copies are queued on
// one stream as requests arrive, which keeps their order and overlaps them with the network. The replies
// go out once a batch has finished.
#pragma once

#include <optional>

#include "runtime/network/copy_engine.hpp"
#include "runtime/network/ordered_messages.hpp"

namespace heddle::runtime::network {

inline constexpr size_t kStagingBytes = size_t{16} * abi::kChunkBytes;

class Target {
 public:
  /// `staging` is kStagingBytes of pinned memory.
  Target(OrderedMessages& messages, char* local, uint64_t span, char* staging, CopyEngine& copies)
      : messages_(messages), local_(local), span_(span), staging_(staging), copies_(copies) {}

  void start(const Message& request, std::string_view data);
  /// For a request that has taken effect elsewhere: only sees to its receipt.
  void confirm(const Message& request) { receipts_[request.from] = request.sequence; }
  /// Stores a word behind all requests so far, and waits for that.
  void store_now(uint64_t offset, std::string_view word);
  [[nodiscard]] bool has_work() const { return staged_ != 0 || !answers_.empty() || !receipts_.empty(); }
  /// Waits for the copies, sends the answers and notes the receipts.
  void finish();
  /// The same, but leaves them for a later call if it would have to wait.
  void try_finish();

 private:
  struct Answer {
    int pe;
    Message message;
    const char* staged;  ///< what a get or load has read
  };
  /// The word of the latest atomic. A run of atomics on it costs one read and one write.
  struct Word {
    uint64_t offset;
    uint32_t bytes;
    uint64_t value;
    bool changed = false;
  };

  void check(const Message& request, std::string_view data) const;
  void carry_out(const Message& request, std::string_view data);
  /// The put whose data came with `request`.
  void put_ahead(const Message& request, std::string_view data);
  void make_room(size_t bytes);
  char* stage(size_t bytes);
  void write(uint64_t offset, std::string_view bytes);
  const char* read(uint64_t offset, size_t bytes);
  uint64_t apply(const Message& request);
  void write_word_back();
  /// The copies are done.
  void reply();

  OrderedMessages& messages_;
  char* local_;
  uint64_t span_;
  char* staging_;
  CopyEngine& copies_;
  size_t staged_ = 0;
  std::optional<Word> word_;
  std::vector<Answer> answers_;
  std::map<int, uint64_t> receipts_;  ///< by PE: its last request
};

}  // namespace heddle::runtime::network
