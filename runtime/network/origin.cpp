#include "runtime/network/origin.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/error.hpp"
#include "runtime/network/ring_reader.hpp"

namespace heddle::runtime::network {
namespace {

using abi::Opcode;
using abi::Stage;

/// Replies get their turn after this many requests.
constexpr int kBurst = 32;

/// The message for the signal or flag behind a put. It carries the put's data.
Message word_behind(const abi::Request& put) {
  return {.offset = put.expected,
          .value = put.value,
          .data_offset = put.offset,
          .bytes = sizeof put.value,
          .opcode = put.opcode == Opcode::signalled_put ? Opcode::update : Opcode::store,
          .update = put.update};
}

}  // namespace

bool Origin::send_posted() {
  int count = 0;
  for (; count < kBurst; ++count) {
    const std::optional<abi::Request> request = request_at(ring_, next_);
    if (!request) break;
    Sent& sent = take_in(*request);
    if (request->opcode == Opcode::relay) {
      open_relay(sent);
    } else if (request->opcode != Opcode::hold) {
      sent.sequence = send_request(sent.position);
    }
  }
  return send_relays() || count > 0;
}

Origin::Sent& Origin::take_in(const abi::Request& request) {
  taken_in(next_) = request;
  mark_as_read(ring_, next_);
  const uint64_t position = std::exchange(next_, next_ + request.units);
  return sent_.emplace_back(Sent{position, 0, request.pe, abi::is_held(request.opcode)});
}

uint64_t Origin::send_request(uint64_t position) {
  const abi::Request& request = taken_in(position);
  if (request.opcode == Opcode::signalled_put || request.opcode == Opcode::flagged_put)
    return messages_.send_request(request.pe, word_behind(request),
                                  {ring_.data + request.data, request.bytes});
  Message message{.position = position,
                  .offset = request.offset,
                  .value = request.value,
                  .expected = request.expected,
                  .bytes = request.bytes,
                  .opcode = request.opcode,
                  .update = request.update};
  if (request.opcode == Opcode::relay) message.opcode = Opcode::deposit;
  std::string_view data;
  if (message.opcode == Opcode::put || message.opcode == Opcode::deposit)
    data = {ring_.data + request.data, request.bytes};
  if (abi::is_direct(message.opcode)) data = direct_.prepare(message);
  return messages_.send_request(request.pe, message, data);
}

void Origin::send(int pe, const Message& request) {
  sent_.push_back({next_, messages_.send_request(pe, request, ""), pe, false});
}

void Origin::open_relay(Sent& sent) {
  const abi::Request& request = taken_in(sent.position);
  if (request.bytes != 0) relays_.push_back(&sent);
  if (request.expected == 0) return;
  const auto oldest = parcels_.lower_bound(request.expected);
  if (oldest == parcels_.end() || oldest->first != request.expected ||
      oldest->second.size() > size_t{request.units} * abi::kUnitBytes) {
    throw Error(Status::internal, "a kernel asked for a parcel that has not arrived.");
  }
  answer(sent.position, oldest->second, 0);
  parcels_.erase(oldest);
}

// A group posts a relay only after it has given up the one before, so its parcels leave in order.
bool Origin::send_relays() {
  return 0 != std::erase_if(relays_, [&](Sent* sent) {
           if (!has_reached(ring_, sent->position, Stage::taken)) return false;
           sent->sequence = send_request(sent->position);
           sent->held = false;
           clear_stage(sent->position);
           return true;
         });
}

void Origin::take_answer(const Message& reply, std::string_view data) {
  note_applied(reply.from, reply.sequence);
  abi::Request& request = taken_in(reply.position);
  const bool awaited = reply.position < next_ && !sent_.empty() && reply.position >= sent_.front().position &&
                       abi::is_held(request.opcode) && !has_reached(ring_, reply.position, Stage::answered);
  if (!awaited || data.size() != (request.opcode == Opcode::get ? request.bytes : 0)) {
    throw Error(Status::internal,
                "PE " + std::to_string(reply.from) + " sent an answer that no call awaits.");
  }
  if (abi::is_direct(request.opcode) && reply.bytes < request.bytes) {
    request.offset += reply.bytes;
    request.value += reply.bytes;
    request.bytes -= reply.bytes;
    send_request(reply.position);  // the rest, which lies in the next chunk of the heap
    return;
  }
  if (request.opcode == Opcode::get_direct) flush_adapter_writes();
  answer(reply.position, data, reply.value);
}

void Origin::answer(uint64_t position, std::string_view data, uint64_t value) {
  if (!data.empty()) data.copy(ring_.data + taken_in(position).data, data.size());
  abi::RingEntry& entry = ring_.entry_at(position);
  entry.answer = value;
  std::atomic_ref(entry.stage).store(Stage::answered, std::memory_order_release);
}

bool Origin::retire() {
  const size_t before = sent_.size();
  for (; !sent_.empty(); sent_.pop_front()) {
    const Sent& oldest = sent_.front();
    const bool has_yet_to_send = !relays_.empty() && relays_.front() == &oldest;
    if (oldest.held ? has_yet_to_send || !has_reached(ring_, oldest.position, Stage::taken)
                    : applied_[oldest.pe] < oldest.sequence) {
      // Kernels poll this cache line, so it is written only to change it.
      if (ring_.awaited_pe != oldest.pe)
        std::atomic_ref(ring_.awaited_pe).store(oldest.pe, std::memory_order_relaxed);
      break;
    }
    if (oldest.held) clear_stage(oldest.position);
  }
  if (sent_.size() == before) return false;
  std::atomic_ref(ring_.retired).store(retired(), std::memory_order_release);
  return true;
}

void Origin::clear_stage(uint64_t position) {
  std::atomic_ref(ring_.entry_at(position).stage).store(Stage::posted, std::memory_order_relaxed);
}

std::optional<abi::Position> Origin::take_new_room() {
  if (retired() - announced_ < abi::kRoomStep) return std::nullopt;
  announced_ = retired();
  return announced_ + abi::kRingUnits;
}

std::optional<Origin::Debt> Origin::oldest_debt() const {
  // A held request may be waiting, with its kernel, for the answer to a later one.
  for (const Sent& sent : sent_) {
    const bool open = sent.held ? sent.sequence != 0 && !has_reached(ring_, sent.position, Stage::answered)
                                : applied_[sent.pe] < sent.sequence;
    if (open) return Debt{sent.pe, applied_[sent.pe]};
  }
  return std::nullopt;
}

}  // namespace heddle::runtime::network
