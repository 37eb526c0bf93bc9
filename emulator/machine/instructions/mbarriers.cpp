#include "emulator/machine/instructions/mbarriers.hpp"

#include <algorithm>
#include <atomic>
#include <heddle_emulator/inspection.hpp>
#include <heddle_emulator/thread_hooks.hpp>

#include "emulator/machine/instructions/block.hpp"
#include "emulator/machine/instructions/refusal.hpp"

namespace heddle::emulator::machine {
namespace {

constexpr uint64_t kMaxTransactions = (1U << 20) - 1;
constexpr uint32_t kMaxArrivalsV0 = (1U << 20) - 1;
constexpr uint32_t kMaxArrivalsV1 = 511;
/// What a valid mbarrier's 8 bytes hold, so that a write to them is noticed.
constexpr uint64_t kMark = 0x72656972'7261626d;
/// A bulk load may be issued after the last arrival, by another thread, so a lack of them shows only with
/// time.
constexpr uint64_t kStarvedNanoseconds = 10'000'000'000;

constexpr const char* kUnitsHint = ". A fabric put or red counts bytes / 16; gets and bulk loads count bytes";

}  // namespace

void Mbarrier::expect(uint32_t transactions) {
  phase_.expected += transactions;
  check_counts("mbarrier.expect_tx");
}

void Mbarrier::arrive(uint32_t transactions) {
  constexpr const char* kName = "mbarrier.arrive";
  check(last_seen_, Trap::instruction, kName,
        "no thread has seen the previous phase finish. Wait for it first");
  check(phase_.arrived < arrivals_, Trap::instruction, kName, "the phase has had all its ", arrivals_,
        " arrivals");
  phase_.expected += transactions;
  ++phase_.arrived;
  check_counts(kName);
  finish_if_done();
}

void Mbarrier::attach(const char* instruction, uint32_t transactions, bool fabric) {
  check(!fabric || layout_ == BarrierLayout::v1, Trap::instruction, instruction,
        "the mbarrier needs layout::v1");
  phase_.issued += transactions;
  phase_.fabric = phase_.fabric || fabric;
  if (fabric) ++phase_.unsubmitted;
  check_counts(instruction);
}

void Mbarrier::check_counts(const char* instruction) const {
  check(std::max(phase_.expected, phase_.issued) <= kMaxTransactions, Trap::instruction, instruction,
        "the transaction count of one phase reaches ", std::max(phase_.expected, phase_.issued),
        ", and the limit is ", kMaxTransactions, ". Wait for the phase before issuing more");
  if (phase_.arrived < arrivals_) return;
  check(phase_.issued <= phase_.expected, Trap::instruction, instruction,
        "wrong transaction count: the phase expects ", phase_.expected, ", and its operations complete ",
        phase_.issued, kUnitsHint);
  check(phase_.unsubmitted == 0 || phase_.issued < phase_.expected, Trap::instruction, instruction,
        "missing fabric.submit: the phase could complete with ", phase_.unsubmitted,
        " operations unsubmitted. Each issuing thread must submit before the last arrival");
}

void Mbarrier::check_starved() {
  if (phase_.arrived < arrivals_ || phase_.issued >= phase_.expected) return;
  if (!phase_.fabric) {
    if (phase_.starved_since == 0) phase_.starved_since = nanoseconds();
    if (nanoseconds() - phase_.starved_since < kStarvedNanoseconds) return;
  }
  refuse(Trap::instruction, "mbarrier.try_wait", "wrong transaction count: the phase expects ",
         phase_.expected, ", and its operations complete only ", phase_.issued, kUnitsHint);
}

void Mbarrier::complete(uint32_t transactions, uint8_t error) {
  phase_.completed += transactions;
  if (phase_.error == 0) phase_.error = error;
  finish_if_done();
}

void Mbarrier::finish_if_done() {
  if (phase_.arrived < arrivals_ || phase_.completed != phase_.expected) return;
  last_error_ = phase_.error;
  last_had_operations_ = phase_.issued > 0;
  last_seen_ = false;
  parity_ ^= 1;
  phase_ = {};
  note_progress();
}

PhaseResult Mbarrier::try_wait(uint32_t parity) {
  check(parity <= 1, Trap::instruction, "mbarrier.try_wait", "the parity is ", parity,
        ", and must be 0 or 1");
  if (parity == parity_) {
    check_starved();
    return {false, false, 0};
  }
  last_seen_ = true;
  return {true, last_error_ != 0, last_error_};
}

void Mbarriers::init(uint64_t* address, uint32_t arrivals, BarrierLayout layout) {
  constexpr const char* kName = "mbarrier.init";
  const uint32_t most = layout == BarrierLayout::v1 ? kMaxArrivalsV1 : kMaxArrivalsV0;
  check_aligned(kName, address, sizeof *address);
  check(is_shared(address), Trap::address, kName, "the mbarrier is not in shared memory");
  check(arrivals >= 1 && arrivals <= most, Trap::instruction, kName, arrivals, " arrivals are outside 1 to ",
        most);
  check(barriers_.try_emplace(address, arrivals, layout).second, Trap::instruction, kName,
        "the mbarrier is still valid. Invalidate it before using its memory again");
  *address = kMark;
}

void Mbarriers::invalidate(uint64_t* address) {
  check(!at("mbarrier.inval", address).busy(), Trap::instruction, "mbarrier.inval",
        "operations on this mbarrier have not been waited for");
  barriers_.erase(address);
  *address = ~kMark;
}

Mbarrier& Mbarriers::at(const char* instruction, const uint64_t* address) {
  const auto found = barriers_.find(address);
  check(found != barriers_.end(), Trap::instruction, instruction, "the mbarrier at ",
        static_cast<const void*>(address), " is not initialised");
  check(*address == kMark, Trap::instruction, instruction,
        "the mbarrier was overwritten. Invalidate it before using its memory again");
  return found->second;
}

bool Mbarriers::busy() const {
  return std::any_of(barriers_.begin(), barriers_.end(),
                     [](const auto& entry) { return entry.second.busy(); });
}

}  // namespace heddle::emulator::machine

namespace heddle::emulator {

using machine::running_block;

namespace {
std::atomic<uint64_t> arrivals_so_far;
}  // namespace

uint64_t take_mbarrier_arrivals() { return arrivals_so_far.exchange(0); }

void mbarrier_init(uint64_t* barrier, uint32_t arrivals, BarrierLayout layout) {
  running_block().barriers.init(barrier, arrivals, layout);
}

void mbarrier_invalidate(uint64_t* barrier) { running_block().barriers.invalidate(barrier); }

void mbarrier_expect(uint64_t* barrier, uint32_t transactions) {
  running_block().barriers.at("mbarrier.expect_tx", barrier).expect(transactions);
}

void mbarrier_arrive(uint64_t* barrier, uint32_t transactions) {
  ++arrivals_so_far;
  running_block().barriers.at("mbarrier.arrive", barrier).arrive(transactions);
}

PhaseResult mbarrier_try_wait(uint64_t* barrier, uint32_t parity) {
  machine::Block& block = running_block();
  block.count_poll();
  return block.barriers.at("mbarrier.try_wait", barrier).try_wait(parity);
}

}  // namespace heddle::emulator
