// An engine for the tests of the proxy's parts, which keeps what it is given to send.
#pragma once

#include <tuple>
#include <utility>

#include "bootstrap/transport/wire.hpp"
#include "runtime/network/ordered_messages.hpp"

namespace heddle::runtime::network {

struct Outbox : Engine {
  [[nodiscard]] std::string name() const override { return ""; }
  [[nodiscard]] std::string address() const override { return ""; }
  void set_peers(std::vector<std::string> /*addresses*/) override {}
  void send(int pe, std::string_view header, std::string_view data, bool /*copy_data*/) override {
    const auto message = bootstrap::Reader(header).value<Message>();
    sent.emplace_back(pe, message.kind, message.applied);
    letters.emplace_back(message, std::string(header.substr(sizeof message)).append(data));
    unread.emplace_back(header, data);
  }
  /// Delivers to the sender itself.
  bool progress(Receiver& receiver) override {
    for (const auto& [header, data] : std::exchange(unread, {})) receiver.receive(header, data);
    return false;
  }
  void wait(std::chrono::microseconds /*limit*/) override {}
  [[nodiscard]] bool has_rma() const override { return false; }
  std::unique_ptr<Registration> register_memory(char* /*start*/, size_t /*bytes*/) override { return {}; }
  void start_move(const Move& /*move*/) override {}
  std::vector<uint64_t> take_finished_moves() override { return {}; }
  [[nodiscard]] const std::vector<Failure>& failures() const override { return none; }

  std::vector<std::tuple<int, Message::Kind, uint64_t>> sent;
  std::vector<std::pair<Message, std::string>> letters;
  std::vector<std::pair<std::string, std::string>> unread;  ///< header and data
  std::vector<Failure> none;
};

}  // namespace heddle::runtime::network
