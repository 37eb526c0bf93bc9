// What the proxy needs of a network library. The UCX plug-in implements it.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace heddle::runtime::network {

/// Is given the network devices that an engine could use, and returns those that it should.
using DeviceFilter = std::function<std::vector<std::string>(std::vector<std::string>)>;

/// The memory that an engine is to move by RMA.
enum class RmaMemory : uint8_t { none, host, gpu };

/// Memory that the engine's peers can access, while this lives.
class Registration {
 public:
  virtual ~Registration() = default;
  /// What a peer needs for that.
  [[nodiscard]] virtual std::string_view key() const = 0;
};

/// Between registered memory here and on `pe`.
struct Move {
  uint64_t ticket;
  int pe;
  bool writes;  ///< to `remote`
  char* local;
  const Registration& registration;
  uint64_t remote;
  std::string_view key;
  size_t bytes;
};

class Receiver {
 public:
  virtual ~Receiver() = default;
  /// Both views last only for the call.
  virtual void receive(std::string_view header, std::string_view data) = 0;
};

/// Reliable messages between host memories, and RMA, in no particular order. One thread at a time uses it.
class Engine {
 public:
  virtual ~Engine() = default;

  /// Such as "UCX 1.16.0".
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual std::string address() const = 0;
  /// By PE. Each connection is made by the first send.
  virtual void set_peers(std::vector<std::string> addresses) = 0;

  /// Copies `header`. Unless `copy_data`, `data` must last until the receiver has it.
  virtual void send(int pe, std::string_view header, std::string_view data, bool copy_data) = 0;
  /// Delivers what has arrived, and says whether anything happened.
  virtual bool progress(Receiver& receiver) = 0;
  /// Sleeps until `progress` has work or `limit` has passed.
  virtual void wait(std::chrono::microseconds limit) = 0;

  /// Whether the adapters can access the memory that the engine was opened for. The next three need that.
  [[nodiscard]] virtual bool has_rma() const = 0;
  [[nodiscard]] virtual std::unique_ptr<Registration> register_memory(char* start, size_t bytes) = 0;
  virtual void start_move(const Move& move) = 0;
  /// The tickets of the moves that `progress` has found complete on both sides. One that fails is a Failure.
  virtual std::vector<uint64_t> take_finished_moves() = 0;

  struct Failure {
    int pe;
    std::string cause;
  };
  /// The connections that have failed so far.
  [[nodiscard]] virtual const std::vector<Failure>& failures() const = 0;
};

}  // namespace heddle::runtime::network

/// The entry point of the plug-in. The caller owns the result.
extern "C" __attribute__((visibility("default"))) heddle::runtime::network::Engine* heddle_open_engine_v3(
    const heddle::runtime::network::DeviceFilter& filter, heddle::runtime::network::RmaMemory memory);
