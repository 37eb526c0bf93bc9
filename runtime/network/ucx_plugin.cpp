// The engine on UCX's active messages and RMA. UCX chooses the transport.
#include <poll.h>
#include <ucp/api/ucp.h>

#include <exception>
#include <memory>
#include <utility>

#include "runtime/network/ucx_memory.hpp"

namespace heddle::runtime::network {
namespace {

constexpr unsigned kMessageId = 0;

class Ucx final : public Engine {
 public:
  Ucx(const DeviceFilter& filter, RmaMemory memory) : ucx_(open_ucx_context(filter, memory)) {
    ucp_worker_params_t threads{};
    threads.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
    threads.thread_mode = UCS_THREAD_MODE_SERIALIZED;
    ucp_worker_h worker = nullptr;
    check(ucp_worker_create(ucx_.context.get(), &threads, &worker), "ucp_worker_create");
    worker_.reset(worker);
    check(ucp_worker_get_efd(worker, &events_), "ucp_worker_get_efd");

    ucp_am_handler_param_t handler{};
    handler.field_mask =
        UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG;
    handler.id = kMessageId;
    handler.cb = on_message;
    handler.arg = this;
    check(ucp_worker_set_am_recv_handler(worker, &handler), "ucp_worker_set_am_recv_handler");
  }

  /// Waits for no peer: the proxies have agreed that nothing is in flight, or the job is lost.
  ~Ucx() override {
    receiver_ = nullptr;
    ucp_request_param_t at_once{};
    at_once.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
    at_once.flags = UCP_EP_CLOSE_FLAG_FORCE;
    for (const Peer& peer : peers_) {
      void* request = peer.endpoint != nullptr ? ucp_ep_close_nbx(peer.endpoint, &at_once) : nullptr;
      if (!UCS_PTR_IS_PTR(request)) continue;
      while (ucp_request_check_status(request) == UCS_INPROGRESS) ucp_worker_progress(worker_.get());
      ucp_request_free(request);
    }
  }

  [[nodiscard]] std::string name() const override { return std::string("UCX ") + ucp_get_version_string(); }

  [[nodiscard]] std::string address() const override {
    ucp_worker_attr_t attributes{};
    attributes.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS;
    check(ucp_worker_query(worker_.get(), &attributes), "ucp_worker_query");
    std::string bytes(reinterpret_cast<const char*>(attributes.address), attributes.address_length);
    ucp_worker_release_address(worker_.get(), attributes.address);
    return bytes;
  }

  void set_peers(std::vector<std::string> addresses) override {
    for (std::string& address : addresses)
      peers_.push_back({this, static_cast<int>(peers_.size()), std::move(address)});
  }

  void send(int pe, std::string_view header, std::string_view data, bool copy_data) override {
    Peer& peer = connected(pe);
    if (peer.failed) return;
    auto send = std::make_unique<Send>(Send{&peer, std::string(header), std::string(copy_data ? data : "")});
    if (copy_data) data = send->data;
    ucp_request_param_t parameters{};
    parameters.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                              UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    parameters.cb.send = on_sent;
    parameters.user_data = send.get();
    // The ring bounds what is in flight, so a rendezvous would only add a round trip.
    parameters.flags = UCP_AM_SEND_FLAG_EAGER;
    parameters.memory_type = UCS_MEMORY_TYPE_HOST;
    void* request = ucp_am_send_nbx(peer.endpoint, kMessageId, send->header.data(), header.size(),
                                    data.data(), data.size(), &parameters);
    if (UCS_PTR_IS_ERR(request)) peer.fail(UCS_PTR_STATUS(request));
    if (UCS_PTR_IS_PTR(request)) [[maybe_unused]]
      const Send* owned_by_request = send.release();
  }

  [[nodiscard]] bool has_rma() const override { return ucx_.rma_type.has_value(); }

  [[nodiscard]] std::unique_ptr<Registration> register_memory(char* start, size_t bytes) override {
    return std::make_unique<UcxRegistration>(ucx_.context.get(), start, bytes, ucx_.rma_type.value());
  }

  void start_move(const Move& move) override {
    Peer& peer = connected(move.pe);
    if (peer.failed) return;
    ucp_rkey_h key = nullptr;
    const ucs_status_t unpacked = ucp_ep_rkey_unpack(peer.endpoint, move.key.data(), &key);
    if (unpacked != UCS_OK) return peer.fail(unpacked);
    const auto& registration = dynamic_cast<const UcxRegistration&>(move.registration);
    auto rma = std::make_unique<Rma>(Rma{&peer, move.ticket, {key, ucp_rkey_destroy}, registration.handle()});

    ucp_request_param_t memory{};
    memory.op_attr_mask = UCP_OP_ATTR_FIELD_MEMH | UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    memory.memh = rma->memory.get();
    memory.memory_type = ucx_.rma_type.value();
    ucp_request_param_t last = move.writes ? ucp_request_param_t{} : memory;
    last.op_attr_mask |= UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
    last.cb.send = on_moved;
    last.user_data = rma.get();
    void* request = move.writes
                        ? ucp_put_nbx(peer.endpoint, move.local, move.bytes, move.remote, key, &memory)
                        : ucp_get_nbx(peer.endpoint, move.local, move.bytes, move.remote, key, &last);
    if (move.writes && !UCS_PTR_IS_ERR(request)) {
      // The end of a put says only that its source is free.
      if (request != nullptr) ucp_request_free(request);
      request = ucp_ep_flush_nbx(peer.endpoint, &last);
    }
    if (!UCS_PTR_IS_PTR(request)) return rma->end(UCS_PTR_STATUS(request));
    [[maybe_unused]] const Rma* owned_by_request = rma.release();
  }

  std::vector<uint64_t> take_finished_moves() override { return std::exchange(finished_moves_, {}); }

  bool progress(Receiver& receiver) override {
    receiver_ = &receiver;
    const bool busy = ucp_worker_progress(worker_.get()) != 0;
    if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
    return busy;
  }

  void wait(std::chrono::microseconds limit) override {
    if (ucp_worker_arm(worker_.get()) != UCS_OK) return;
    pollfd events{events_, POLLIN, 0};
    const timespec timeout{limit.count() / 1'000'000, limit.count() % 1'000'000 * 1000};
    ::ppoll(&events, 1, &timeout, nullptr);
  }

  [[nodiscard]] const std::vector<Failure>& failures() const override { return failures_; }

 private:
  struct Peer {
    Ucx* engine;
    int pe;
    std::string address;
    ucp_ep_h endpoint = nullptr;
    bool failed = false;

    void fail(ucs_status_t status) {
      if (!std::exchange(failed, true)) engine->failures_.push_back({pe, ucs_status_string(status)});
    }
  };
  struct Send {
    Peer* peer;
    std::string header;
    std::string data;
  };

  struct Rma {
    Peer* peer;
    uint64_t ticket;
    std::unique_ptr<ucp_rkey, decltype(&ucp_rkey_destroy)> key;
    std::shared_ptr<ucp_mem> memory;  ///< a job that is lost drops its registrations with moves under way

    void end(ucs_status_t status) const {
      status == UCS_OK ? peer->engine->finished_moves_.push_back(ticket) : peer->fail(status);
    }
  };

  Peer& connected(int pe) {
    Peer& peer = peers_.at(pe);
    if (peer.endpoint == nullptr && !peer.failed) connect(peer);
    return peer;
  }

  void connect(Peer& peer) {
    ucp_ep_params_t parameters{};
    parameters.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                            UCP_EP_PARAM_FIELD_ERR_HANDLER;
    parameters.address = reinterpret_cast<const ucp_address_t*>(peer.address.data());
    parameters.err_mode = UCP_ERR_HANDLING_MODE_PEER;
    parameters.err_handler = {
        [](void* who, ucp_ep_h, ucs_status_t status) { static_cast<Peer*>(who)->fail(status); }, &peer};
    ucp_ep_h endpoint = nullptr;
    const ucs_status_t status = ucp_ep_create(worker_.get(), &parameters, &endpoint);
    if (status != UCS_OK) return peer.fail(status);
    peer.endpoint = endpoint;
  }

  static void on_sent(void* request, ucs_status_t status, void* owned) {
    const std::unique_ptr<Send> send(static_cast<Send*>(owned));
    if (status != UCS_OK) send->peer->fail(status);
    ucp_request_free(request);
  }

  static void on_moved(void* request, ucs_status_t status, void* owned) {
    std::unique_ptr<Rma>(static_cast<Rma*>(owned))->end(status);
    ucp_request_free(request);
  }

  /// An exception must not unwind through UCX, so it waits for `progress` to return.
  static ucs_status_t on_message(void* self, const void* header, size_t header_bytes, void* data,
                                 size_t bytes, const ucp_am_recv_param_t* kind) {
    Ucx& engine = *static_cast<Ucx*>(self);
    if (engine.receiver_ == nullptr || engine.thrown_ || (kind->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0)
      return UCS_OK;
    try {
      engine.receiver_->receive({static_cast<const char*>(header), header_bytes},
                                {static_cast<const char*>(data), bytes});
    } catch (...) {
      engine.thrown_ = std::current_exception();
    }
    return UCS_OK;
  }

  // Callbacks may use these while the worker is destroyed.
  std::vector<Failure> failures_;
  std::vector<uint64_t> finished_moves_;
  std::vector<Peer> peers_;
  Receiver* receiver_ = nullptr;
  std::exception_ptr thrown_;

  OpenedUcx ucx_;
  std::unique_ptr<ucp_worker, decltype(&ucp_worker_destroy)> worker_{nullptr, ucp_worker_destroy};
  int events_ = -1;
};

}  // namespace
}  // namespace heddle::runtime::network

heddle::runtime::network::Engine* heddle_open_engine_v3(const heddle::runtime::network::DeviceFilter& filter,
                                                        heddle::runtime::network::RmaMemory memory) {
  return new heddle::runtime::network::Ucx(filter, memory);
}
