// A thread's side of the proxy's ring (abi/network.hpp), and the one-sided calls on a single word.
// All of it needs `state().network`. Requests to one PE take effect in the order of their positions, so
// a fence costs nothing here.
#pragma once

#include <heddle/abi/network.hpp>
#include <heddle/core/team.cuh>
#include <heddle/core/wait.cuh>

namespace heddle::detail::network {

HEDDLE_DEVICE abi::Ring& ring() { return *state().ring; }
HEDDLE_DEVICE abi::RingRoom& ring_room() { return Team::world().area().ring_room; }

/// What a wait for the proxy does now and then. It only shows that it waits: the host sees in the ring for
/// whom and how long. Tells whether the job is ending.
HEDDLE_DEVICE bool tend_ring() {
  instr::store_relaxed(&ring().is_awaited, 1U);
  return must_exit();
}

/// Waits until `ready()` holds, and acquires what the proxy wrote before.
template <class Ready>
HEDDLE_DEVICE void await_proxy(Ready ready) {
  [[maybe_unused]] const uint64_t start = kTracesKernels ? instr::nanoseconds() : 0;
  HEDDLE_NO_UNROLL
  while (!ready()) instr::pause();
  if constexpr (kTracesKernels)
    trace_wait(start, abi::Awaited::network, instr::load_relaxed(&ring().awaited_pe), 0);
  instr::fence_acquire();
}

/// The same for a word that the proxy writes. A whole grid may wait so, and thus seldom turns to the host.
template <class Word, class Test>
HEDDLE_DEVICE void await_word(const Word* word, Test test) {
  await_proxy([&] {
    if (test(instr::load_relaxed(word))) return true;
    if (HEDDLE_UNLIKELY(instr::rare_check_is_due())) instr::exit_if(tend_ring());
    return false;
  });
}

/// The position of `units` that are the caller's alone. Waits while the ring is full.
/// The caller must hold no other units, or it might wait for itself.
HEDDLE_DEVICE abi::Position reserve(uint32_t units) {
  const abi::Position position = instr::atomic<instr::Atomic::add>(&state().network->reserved, units);
  await_word(&ring_room().announced,
             [&](abi::Position room) { return abi::has_reached(room - units, position); });
  return position;
}

/// Releases nothing: a request that hands over data needs a fence before it.
HEDDLE_DEVICE void post(abi::Position position, const abi::Request& request) {
  const abi::RequestLines posted = abi::lines_of(request);
  uint64_t* const lines = ring().entry_at(position).request.lines;
  instr::store_relaxed(reinterpret_cast<instr::Word16*>(lines), {posted.lines[0], posted.lines[1]});
  instr::store_relaxed(reinterpret_cast<instr::Word16*>(lines + 2), {posted.lines[2], posted.lines[3]});
  instr::store_relaxed(lines + 4, posted.lines[4]);
}

/// A request whose `bytes` lie in the ring's data, from index `data` on.
HEDDLE_DEVICE abi::Request request_for_data(abi::Opcode opcode, int pe, uint64_t offset, uint32_t units,
                                            uint32_t data, uint32_t bytes) {
  return {offset, 0, 0, data, bytes, units, static_cast<int16_t>(pe), opcode};
}

HEDDLE_DEVICE void await_answer(abi::Position position) {
  await_word(&ring().entry_at(position).stage,
             [](abi::Stage stage) { return stage == abi::Stage::answered; });
}

HEDDLE_DEVICE void give_up(abi::Position position) {
  instr::fence_release();  // the proxy acts on the units, or hands them out again, once it sees the stage
  instr::store_relaxed(&ring().entry_at(position).stage, abi::Stage::taken);
}

/// A request on one word of up to 8 bytes. Gives the answer, if the opcode has one.
HEDDLE_DEVICE uint64_t word_request(abi::Opcode opcode, abi::Update update, int pe, const void* word,
                                    uint32_t bytes, uint64_t value, uint64_t expected) {
  const abi::Position position = reserve(1);
  pe = static_cast<int>(instr::opaque(pe));  // or a loop around the call holds the request's head
  post(position, {offset_of(word), value, expected, 0, bytes, 1, static_cast<int16_t>(pe), opcode, update});
  if (opcode < abi::Opcode::get) return 0;
  await_answer(position);
  const uint64_t answer = instr::load_relaxed(&ring().entry_at(position).answer);
  give_up(position);
  return answer;
}

/// The low `bytes` of `value`, as one store.
HEDDLE_DEVICE void put_word(int pe, void* word, uint64_t value, uint32_t bytes) {
  word_request(abi::Opcode::store, abi::Update::set, pe, word, bytes, value, 0);
}

HEDDLE_DEVICE uint64_t get_word(int pe, const void* word, uint32_t bytes) {
  return word_request(abi::Opcode::load, abi::Update::fetch, pe, word, bytes, 0, 0);
}

/// An atomic or signal on any PE, this one too, carried out by that PE's proxy.
HEDDLE_DEVICE uint64_t atomic(int pe, void* word, abi::Update update, uint32_t bytes, uint64_t value,
                              uint64_t expected, bool want_result) {
  // Later stores to a mapped PE bypass the ring, so only waiting keeps them behind this.
  const bool waits = want_result || is_mapped(pe);
  return word_request(waits ? abi::Opcode::fetch_update : abi::Opcode::update, update, pe, word, bytes, value,
                      expected);
}

/// Copies the proxy's room to device memory if it is not `seen`. One thread at a time does so: reads of one
/// host address cross the bus one after the other, so many pollers would hold up the proxy's own copies.
HEDDLE_DEVICE void refresh_room(abi::Position seen) {
  constexpr uint32_t kTaken = 1;
  constexpr uint32_t kEnding = 2;
  const uint32_t lock = instr::load_relaxed(&state().network->refreshing);
  instr::exit_if(lock >= kEnding);
  if (lock != 0 || instr::atomic<instr::Atomic::bit_or>(&state().network->refreshing, kTaken) != 0) return;
  const abi::Position room = instr::load_relaxed(&ring().retired) + abi::kRingUnits;
  if (room != seen) {
    instr::fence_acq_rel();  // passes the proxy's release on to those who read the copy
    instr::store_relaxed(&ring_room().recent, room);
  }
  const bool ends = HEDDLE_UNLIKELY(instr::check_is_due()) && tend_ring();
  instr::store_relaxed(&state().network->refreshing, ends ? kEnding : 0);
}

/// Returns once all that this PE has posted so far, from any kernel, is complete at its target.
HEDDLE_DEVICE void quiet() {
  const abi::Position wanted = instr::load_relaxed(&state().network->reserved) + abi::kRingUnits;
  await_proxy([&] {
    const abi::Position seen = instr::load_relaxed(&ring_room().recent);
    if (abi::has_reached(seen, wanted)) return true;
    refresh_room(seen);
    return false;
  });
}

}  // namespace heddle::detail::network
