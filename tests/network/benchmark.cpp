// network_benchmark [ROUNDS], on two PEs with only the network between them: the latency and bandwidth of a
// put between GPU heaps, beside those of UCX's active messages between host memories, which carry it.
#include <nvshmem_host.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "runtime/network/load_engine.hpp"
#include "tests/network/kernels.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/job.hpp"

namespace heddle::test {
namespace {

constexpr size_t kPutBytes = 4 << 20;
constexpr size_t kShortPutBytes = 1 << 10;
constexpr size_t kMessageBytes = 128 << 10;

/// The microseconds of the second of two runs.
template <class Run>
double timed(Run run) {
  double microseconds = 0;
  for (int attempt = 0; attempt < 2; ++attempt) {
    nvshmem_barrier_all();
    const auto start = std::chrono::steady_clock::now();
    run();
    check(cudaStreamSynchronize(nullptr), "kernel");
    microseconds =
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }
  return microseconds;
}

std::string bus_id_of_gpu() {
  int device = 0;
  char bus_id[32] = {};
  check(cudaGetDevice(&device), "cudaGetDevice");
  check(cudaDeviceGetPCIBusId(bus_id, sizeof bus_id, device), "cudaDeviceGetPCIBusId");
  return bus_id;
}

/// UCX alone, through an engine of its own.
class HostMessages : runtime::network::Receiver {
 public:
  explicit HostMessages(int rank) : partner_(1 - rank) {
    constexpr size_t kAddressBytes = 16 << 10;
    const Buffer<char> addresses(Memory::symmetric, kAddressBytes);
    const std::string mine = engine_->address();
    addresses.write({mine.begin(), mine.end()});
    nvshmem_barrier_all();
    const Buffer<char> theirs(Memory::local, kAddressBytes);
    nvshmem_getmem(theirs.data(), addresses.data(), kAddressBytes, partner_);
    const std::string address(theirs.read().data(), kAddressBytes);
    engine_->set_peers({address, address});
  }

  void send(size_t bytes) { engine_->send(partner_, "", {payload_.data(), bytes}, false); }
  void await(int messages) {
    for (awaited_ += messages; awaited_ > 0;) engine_->progress(*this);
  }
  [[nodiscard]] std::string name() const { return engine_->name(); }

 private:
  void receive(std::string_view /*header*/, std::string_view /*data*/) override { --awaited_; }

  std::string payload_ = std::string(kMessageBytes, 'x');
  std::unique_ptr<runtime::network::Engine> engine_ = runtime::network::open_engine(
      runtime::Topology::of_this_machine(), bus_id_of_gpu(), runtime::network::RmaMemory::none);
  int partner_;
  int awaited_ = 0;
};

bool measure(int rank, int rounds) {
  const int puts = (rounds + 9) / 10;
  const Buffer<uint64_t> words(Memory::symmetric, 5);
  const Buffer<char> source(Memory::local, kPutBytes);
  const Buffer<char> target(Memory::symmetric, kPutBytes);
  words.write({0, 0, 0, 0, 0});
  source.write(std::vector<char>(kPutBytes, 1));
  uint64_t* const word = words.data();

  uint64_t first = 1;
  const auto one_way = [&](bool puts, size_t put_words) {
    const double microseconds = timed([&] {
      play({word, word + 2, word + 3, word + 1, put_words, first, first + rounds, 1 - rank, rank == 0, puts});
      first += rounds;
    });
    return microseconds / rounds / 2;
  };
  const double signal_alone = one_way(false, 0);
  const double empty_put = one_way(true, 0);
  const double put_of_word = one_way(true, 1);
  const double stream = timed([&] {
    if (rank == 0) stream_puts(target.data(), source.data(), kPutBytes, puts, 1);
  });
  const double signalled_stream = timed([&] {
    if (rank == 0) stream_signalled_puts(target.data(), source.data(), kShortPutBytes, word + 4, rounds, 1);
  });

  HostMessages host(rank);
  const double host_rally = timed([&] {
    for (int round = 0; round < rounds; ++round) {
      if (rank == 0) host.send(8);
      host.await(1);
      if (rank == 1) host.send(8);
    }
  });
  const double host_stream = timed([&] {
    const int messages = puts * static_cast<int>(kPutBytes / kMessageBytes);
    for (int i = 0; rank == 0 && i < messages; ++i) host.send(kMessageBytes);
    host.await(rank == 0 ? 1 : messages);
    if (rank == 1) host.send(8);
  });
  nvshmem_barrier_all();

  if (rank == 0) {
    cudaDeviceProp device{};
    check(cudaGetDeviceProperties(&device, 0), "cudaGetDeviceProperties");
    const double kilobytes = puts * (kPutBytes / 1e3);
    std::printf("%s, %s%s\n", device.name, host.name().c_str(),
                emulated() ? " (emulated: not a measurement)" : "");
    std::printf("                                 one way     streaming\n");
    std::printf("a signal                    %9.1f us\n", signal_alone);
    std::printf("an empty put with a signal  %9.1f us\n", empty_put);
    std::printf("a put of 8 B with a signal  %9.1f us   %6.2f GB/s\n", put_of_word, kilobytes / stream);
    std::printf("UCX, 8 B from host to host  %9.1f us   %6.2f GB/s\n", host_rally / rounds / 2,
                kilobytes / host_stream);
    std::printf("each of a stream of 1 KiB puts with signals: %.1f us\n", signalled_stream / rounds);
  }
  return words.read()[0] == first - 1 && words.read()[1] == 0 &&
         (rank == 0 || (target.read() == source.read() && words.read()[4] == static_cast<uint64_t>(rounds)));
}

}  // namespace
}  // namespace heddle::test

int main(int argc, char** argv) {
  const int rounds = argc > 1 ? std::atoi(argv[1]) : 2000;
  int gpus = 0;
  heddle::test::check(cudaGetDeviceCount(&gpus), "cudaGetDeviceCount");
  nvshmem_init();
  heddle::test::check(cudaSetDevice(nvshmem_team_my_pe(NVSHMEMX_TEAM_NODE) % gpus), "cudaSetDevice");
  nvshmem_barrier_all();
  if (rounds < 1 || nvshmem_n_pes() != 2 || nvshmem_team_n_pes(NVSHMEM_TEAM_SHARED) != 1) {
    std::fputs("Usage: HEDDLE_DOMAINS=1,1 heddle-run -n 2 network_benchmark [ROUNDS]\n", stderr);
    return 2;
  }
  const bool right = heddle::test::measure(nvshmem_my_pe(), rounds);
  nvshmem_finalize();
  return right ? 0 : 1;
}
