#include "emulator/machine/instructions/transfers.hpp"

#include <algorithm>
#include <cstring>

#include "emulator/machine/instructions/refusal.hpp"
#include "emulator/machine/model.hpp"

namespace heddle::emulator::machine {

void Transfers::reset(uint64_t seed) {
  dice_.seed(seed);
  transfers_.clear();
  groups_.clear();
}

uint32_t Transfers::cut(uint64_t far, uint32_t left) {
  const auto most = static_cast<uint32_t>(std::min<uint64_t>(left, kGranularity - far % kGranularity));
  return dice_.one_in(2) ? most : kTransferUnit * (1 + dice_.below(most / kTransferUnit));
}

void Transfers::issue(Transfer transfer) {
  const bool fabric = transfer.path == Path::fabric;
  transfer.thread = thread_index();
  transfer.submitted = !fabric;
  if (transfer.barrier != nullptr) {
    transfer.barrier->attach(transfer.instruction, transfer.transactions, fabric);
  } else {
    Groups& groups = groups_[transfer.thread];
    transfer.group = groups.committed;
    groups.used = groups.committed + 1;
  }
  Transfer& issued = transfers_.emplace_back(std::move(transfer));
  // Now and then be early instead of late, which catches a source that is not ready yet.
  if (issued.submitted && dice_.one_in(8)) {
    run_to_end(issued);
    retire();
  }
  note_progress();
}

void Transfers::read(const Transfer& transfer, Piece& piece) {
  const bool takes_two_units = transfer.update && transfer.update->op == Atomic::compare_exchange;
  piece.in_flight.resize(piece.bytes / (takes_two_units ? 4 : 8));
  if (!transfer.fetches) {
    std::memcpy(piece.in_flight.data(), piece.shared, 8 * piece.in_flight.size());
    return;
  }
  for (const char* far : piece.far) stores_.settle(far, piece.bytes);
  if (!transfer.arithmetic) {
    std::memcpy(piece.in_flight.data(), piece.far[0], piece.bytes);
    return;
  }
  std::rotate(piece.far.begin(), piece.far.begin() + dice_.below(static_cast<uint32_t>(piece.far.size())),
              piece.far.end());
  const char* const* sources = piece.far.data();
  combine(piece.in_flight.data(), {sources, piece.far.size()}, piece.bytes, *transfer.arithmetic);
}

void Transfers::write_replica(const Transfer& transfer, const Piece& piece, char* far) {
  const std::vector<uint64_t>& words = piece.in_flight;
  stores_.settle(far, piece.bytes);
  if (transfer.arithmetic) {
    for (size_t i = 0; i < words.size(); ++i)
      reduce_in_memory(far + 8 * i, words[i], 8, *transfer.arithmetic);
  } else if (transfer.mask != 0xffff) {
    for (size_t at = 0; at < piece.bytes; ++at) {
      if ((transfer.mask >> at % 16 & 1) != 0) write_word(far + at, words[at / 8] >> 8 * (at % 8), 1);
    }
  } else {
    // Completion alone shows a write only to the issuer; others need a release too. So hold one word back,
    // unless a counter announces the data or it is short enough to be a flag.
    const bool lingers = transfer.remote && piece.counters.empty() && piece.bytes > kTransferUnit;
    for (size_t i = lingers ? 1 : 0; i < words.size(); ++i) {
      __atomic_store_n(reinterpret_cast<uint64_t*>(far) + i, words[i], __ATOMIC_RELEASE);
    }
    if (lingers) stores_.store(far, words[0], 8, false);
  }
}

void Transfers::update_word(const WordUpdate& update, const Piece& piece) {
  const char* const first = reinterpret_cast<const char*>(piece.in_flight.data()) + update.phase;
  const char* const last = first + 8 * piece.in_flight.size() - kTransferUnit;
  stores_.settle(piece.far[0], piece.bytes);
  const uint64_t old = update_in_memory(update.op, piece.far[0] + update.phase, update.bytes,
                                        read_word(last, update.bytes), read_word(first, update.bytes));
  std::memset(update.old, static_cast<int>(dice_.below(256)), kTransferUnit);  // PTX leaves the rest open
  std::memcpy(update.old + update.phase, &old, update.bytes);
}

void Transfers::write(const Transfer& transfer, const Piece& piece) {
  if (transfer.error != 0) return;
  if (transfer.update) return update_word(*transfer.update, piece);
  if (transfer.fetches) {
    std::memcpy(piece.shared, piece.in_flight.data(), piece.bytes);
    return;
  }
  for (size_t replica = 0; replica < piece.far.size(); ++replica) {
    write_replica(transfer, piece, piece.far[replica]);
    if (piece.counters.empty()) continue;
    __atomic_fetch_add(reinterpret_cast<uint64_t*>(piece.counters[replica]), piece.bytes, __ATOMIC_SEQ_CST);
  }
}

void Transfers::step(Transfer& transfer) {
  std::vector<Piece>& pieces = transfer.pieces;
  const auto piece = pieces.begin() + dice_.below(static_cast<uint32_t>(pieces.size()));
  if (piece->in_flight.empty()) {
    read(transfer, *piece);
    return;
  }
  write(transfer, *piece);
  pieces.erase(piece);
}

void Transfers::read_all(Transfer& transfer) {
  for (Piece& piece : transfer.pieces) {
    if (piece.in_flight.empty()) read(transfer, piece);
  }
}

void Transfers::run_to_end(Transfer& transfer) {
  while (!transfer.pieces.empty()) step(transfer);
}

void Transfers::retire() {
  transfers_.remove_if([](const Transfer& transfer) {
    if (!transfer.pieces.empty()) return false;
    if (transfer.barrier != nullptr) transfer.barrier->complete(transfer.transactions, transfer.error);
    return true;
  });
}

void Transfers::advance() {
  if (transfers_.empty()) return;
  for (Transfer& transfer : transfers_) {
    if (!transfer.submitted) continue;
    while (!transfer.pieces.empty() && !dice_.one_in(3)) step(transfer);
    note_progress();
  }
  retire();
}

void Transfers::submit(bool fetching_only) {
  const int thread = thread_index();
  for (Transfer& transfer : transfers_) {
    const bool own =
        transfer.whole_warp ? transfer.thread / kWarpSize == thread / kWarpSize : transfer.thread == thread;
    if (transfer.submitted || !own || (fetching_only && !transfer.fetches)) continue;
    transfer.submitted = true;
    transfer.barrier->submitted();
    if (dice_.one_in(8)) run_to_end(transfer);
  }
  retire();
}

void Transfers::wait_for_fabric_reads() {
  for (Transfer& transfer : transfers_) {
    const bool own = transfer.path == Path::fabric && transfer.thread == thread_index();
    if (own && transfer.submitted && !transfer.fetches) read_all(transfer);
  }
}

void Transfers::commit_group() { ++groups_[thread_index()].committed; }

void Transfers::wait_for_groups(uint32_t pending, bool reads_only) {
  Groups& groups = groups_[thread_index()];
  const uint64_t awaited = groups.committed - std::min<uint64_t>(pending, groups.committed);
  groups.read = std::max(groups.read, awaited);
  for (Transfer& transfer : transfers_) {
    if (transfer.barrier != nullptr || transfer.thread != thread_index() || transfer.group >= awaited)
      continue;
    read_all(transfer);
    if (!reads_only) run_to_end(transfer);
  }
  retire();
}

void Transfers::finish() {
  for (const auto& [thread, groups] : groups_) {
    check(groups.read >= groups.used, Trap::instruction, "cp.async.bulk", "the block ended while thread ",
          thread, "'s copy may still read its shared memory. Commit the group and wait for it");
  }
  for (Transfer& transfer : transfers_) {
    check(transfer.submitted, Trap::instruction, transfer.instruction,
          "missing fabric.submit: the block ended, and thread ", transfer.thread,
          " never submitted this operation");
    if (transfer.barrier == nullptr) run_to_end(transfer);
  }
}

}  // namespace heddle::emulator::machine
