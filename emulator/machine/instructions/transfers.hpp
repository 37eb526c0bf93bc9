// The asynchronous operations of one block, bulk and fabric alike.
// An operation is cut into pieces. Each reads its source at one random time and writes at a later one.
#pragma once

#include <cstdint>
#include <heddle_emulator/inspection.hpp>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include "emulator/machine/instructions/arithmetic.hpp"
#include "emulator/machine/instructions/dice.hpp"
#include "emulator/machine/instructions/held_stores.hpp"
#include "emulator/machine/instructions/mbarriers.hpp"

namespace heddle::emulator::machine {

inline constexpr uint32_t kTransferUnit = 16;

struct Piece {
  char* shared;
  uint32_t bytes;
  std::vector<char*> far;       ///< one canonical address per replica
  std::vector<char*> counters;  ///< likewise, for a counted write
  std::vector<uint64_t> in_flight{};
};

/// What makes a transfer of one unit a `fabric.try_atom`. The unit's shared memory is the operand.
struct WordUpdate {
  Atomic op;
  uint32_t phase;  ///< of the word in the unit
  uint32_t bytes;
  char* old;
};

struct Transfer {
  const char* instruction;
  Path path;
  bool fetches;  ///< into shared memory, rather than out of it
  bool remote = true;
  uint16_t mask = 0xffff;
  std::optional<Arithmetic> arithmetic{};
  std::optional<WordUpdate> update{};
  Mbarrier* barrier = nullptr;  ///< null: it completes through a bulk group
  uint32_t transactions = 0;
  uint8_t error = 0;
  std::vector<Piece> pieces{};  ///< those not yet written

  int thread = 0;
  bool whole_warp = false;  ///< any lane may submit it
  bool submitted = false;
  uint64_t group = 0;
};

class Transfers {
 public:
  explicit Transfers(HeldStores& stores) : stores_(stores) {}
  void reset(uint64_t seed);

  /// The length of the next piece of an operation that has `left` bytes to go at the far address `far`.
  uint32_t cut(uint64_t far, uint32_t left);
  void issue(Transfer transfer);
  /// Time has passed.
  void advance();

  // These concern the running thread's operations.
  void submit(bool fetching_only);
  void wait_for_fabric_reads();
  void commit_group();
  void wait_for_groups(uint32_t pending, bool reads_only);

  /// The block has ended: completes what may still be in flight, and refuses what may not.
  void finish();

 private:
  struct Groups {
    uint64_t committed = 0;
    uint64_t used = 0;  ///< one past the last group that holds an operation
    uint64_t read = 0;  ///< groups whose reads the thread has waited for
  };

  void read(const Transfer& transfer, Piece& piece);
  void write(const Transfer& transfer, const Piece& piece);
  void write_replica(const Transfer& transfer, const Piece& piece, char* far);
  void update_word(const WordUpdate& update, const Piece& piece);
  void step(Transfer& transfer);
  void read_all(Transfer& transfer);
  void run_to_end(Transfer& transfer);
  void retire();

  HeldStores& stores_;
  Dice dice_;
  std::list<Transfer> transfers_;
  std::map<int, Groups> groups_;
};

}  // namespace heddle::emulator::machine
