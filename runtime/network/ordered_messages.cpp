#include "runtime/network/ordered_messages.hpp"

#include "bootstrap/transport/wire.hpp"

namespace heddle::runtime::network {
namespace {

/// So much data goes as part of the header. Over TCP, UCX takes 0.7 us longer for a message in two parts.
constexpr size_t kMostDataInHeader = 256;

}  // namespace

OrderedMessages::OrderedMessages(Engine& engine, int my_pe, int n_pes, uint64_t token, Handler handler)
    : engine_(engine), my_pe_(my_pe), token_(token), handler_(std::move(handler)), peers_(n_pes) {}

uint64_t OrderedMessages::send_request(int pe, Message message, std::string_view data) {
  message.sequence = ++peers_.at(pe).sent;
  send(pe, message, data);
  return message.sequence;
}

void OrderedMessages::send_reply(int pe, Message message, std::string_view data) { send(pe, message, data); }

void OrderedMessages::note_applied(int pe, uint64_t count) {
  peers_.at(pe).applied = count;
  owed_receipts_.insert(pe);
}

void OrderedMessages::send_receipts() {
  while (owes_receipts()) send_reply(*owed_receipts_.begin(), {.kind = Message::receipt}, "");
}

void OrderedMessages::send(int pe, Message& message, std::string_view data) {
  message.token = token_;
  message.from = my_pe_;
  message.applied = peers_.at(pe).applied;
  owed_receipts_.erase(pe);
  if (pe == my_pe_) {
    to_self_.push_back({message, std::string(data)});
  } else if (data.size() <= kMostDataInHeader) {
    engine_.send(pe, std::string(bootstrap::bytes_of(message)).append(data), "", false);
  } else {
    engine_.send(pe, bootstrap::bytes_of(message), data, message.kind != Message::request);
  }
}

bool OrderedMessages::progress() {
  const bool busy = engine_.progress(*this) || !to_self_.empty();
  for (; !to_self_.empty(); to_self_.pop_front()) handler_(to_self_.front().message, to_self_.front().data);
  return busy;
}

void OrderedMessages::receive(std::string_view header, std::string_view data) {
  if (header.size() < sizeof(Message)) return;
  if (data.empty()) data = header.substr(sizeof(Message));
  const auto message = bootstrap::Reader(header).value<Message>();
  if (message.token != token_ || static_cast<size_t>(message.from) >= peers_.size()) return;
  if (message.kind != Message::request) return handler_(message, data);

  Peer& peer = peers_[message.from];
  if (message.sequence != peer.delivered + 1) {
    peer.early.emplace(message.sequence, StoredMessage{message, std::string(data)});
    return;
  }
  handler_(message, data);
  while (auto next = peer.early.extract(++peer.delivered + 1))
    handler_(next.mapped().message, next.mapped().data);
}

}  // namespace heddle::runtime::network
