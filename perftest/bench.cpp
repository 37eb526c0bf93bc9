#include "perftest/bench.hpp"

#include <nvshmem_host.h>

#include <cmath>
#include <heddle/host.hpp>

#include "base/quantities.hpp"
#include "perftest/data.hpp"
#include "perftest/fused/fused_row.hpp"
#include "perftest/modules.hpp"
#include "perftest/point_to_point.hpp"
#include "perftest/scale.hpp"
#include "perftest/stream_calls.hpp"

namespace heddle::perftest {
namespace {

/// The first call of a run waits for the last PE to start, so it is checked and not timed.
constexpr int kLeadIn = 1;
constexpr int kFewestCalls = 3;
constexpr int kMostCallsInKernel = 4000;
constexpr int kMostCallsOnStream = 400;
constexpr double kRowMicroseconds = 5000;
/// Small enough that the slots of all PEs on one GPU stay in its cache, as a single buffer would.
constexpr size_t kChangingBytes = 1 << 20;
constexpr size_t kExchanged = 4;

template <class T>
T* allocate_symmetric(size_t bytes) {
  void* memory = nvshmem_malloc(bytes);
  if (memory == nullptr) {
    throw std::runtime_error("the symmetric heap cannot hold " + format_size(bytes) +
                             " more. Lower --maxbytes");
  }
  return static_cast<T*>(memory);
}

void copy(void* to, const void* from, size_t bytes, cudaStream_t stream) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "copying");
  check(cudaStreamSynchronize(stream), "running the kernels");
}

}  // namespace

Bench::Bench(const Options& options, uint32_t staging_bytes)
    : options_(options),
      staging_bytes_(staging_bytes),
      pe_(nvshmem_my_pe()),
      pes_(nvshmem_n_pes()),
      stamps_(make_device_array<uint64_t>(std::max(options.iterations, kMostCallsInKernel) + kLeadIn + 2)),
      signal_(allocate_symmetric<uint64_t>(sizeof(uint64_t))),
      exchange_(allocate_symmetric<double>(2 * kExchanged * sizeof(double))) {}

Result Bench::measure(const Case& row, int calls) {
  const Limits& bare = limits(row.scope);
  Result result = time_row(row, calls);
  if (bare.copy == 0 || is_fused(row.operation)) return result;
  const int trips = row.operation == Operation::put_signal ? 2 : 1;
  const double latency = std::max(bare.launch, bare.round_trip / 2);
  result.limit = trips * (latency + row.bus_bytes(pes_) / bare.copy / 1e3);
  return result;
}

const Limits& Bench::limits(Scope scope) {
  if (const auto known = limits_.find(scope); known != limits_.end()) return known->second;
  Limits& bare = limits_[scope];
  std::vector<double> unmapped{0};
  for (int pe = 0; pe < pes_; ++pe) unmapped[0] += nvshmem_ptr(signal_, pe) == nullptr ? 1 : 0;
  take_largest(unmapped);
  if (unmapped[0] != 0) return bare;

  bare.round_trip = time_row({Operation::flag_round_trip, Scope::thread}).mean;
  const Launch launch = shape(scope);
  const size_t bytes = std::min(size_t{launch.blocks} * launch.threads * kScale.copy_per_thread, kScale.copy);
  const Result copied = time_row({.operation = Operation::bare_copy, .scope = scope, .count = bytes});
  if (copied.wrong != 0)
    throw std::runtime_error("plain stores to a peer gave wrong data. Check the GPUs' links");
  bare.copy = static_cast<double>(bytes) / copied.mean / 1e3;
  if (on_stream(scope)) bare.launch = time_row({Operation::bare_copy, scope}).mean;
  return bare;
}

Result Bench::time_row(const Case& row, int calls) {
  // The first run loads the kernel and tells how long a call takes.
  const Run warm = run(row, kFewestCalls);
  if (calls == 0) {
    const bool launches = on_stream(row.scope) || row.operation == Operation::bare_copy;
    const double most = launches ? kMostCallsOnStream : kMostCallsInKernel;
    calls = static_cast<int>(std::clamp<double>(kRowMicroseconds / warm.times.median, kFewestCalls, most));
  }
  const Run timed = run(row, calls);
  Result result{row, timed.last.route, {}, calls, timed.times.mean, timed.times.median, timed.times.p99};
  result.wrong = warm.wrong + timed.wrong;
  if (is_collective(row.operation) || row.operation == Operation::all_reduce_norm)
    result.algorithm = timed.last.algorithm;
  return result;
}

Bench::Run Bench::run_fused(const Case& row, int calls) {
  const FusedRow fused = make_fused_row(row, ++salt_);
  const Times times = summarise(
      time_on_stream(row.scope, calls + kLeadIn, [&](int /*index*/) { fused.enqueue(stream_.get()); }));
  abi::Call last{};
  last.route = nvshmem_team_n_pes(NVSHMEM_TEAM_SHARED) == pes_ ? abi::Route::peer : abi::Route::network;
  if (row.operation == Operation::all_reduce_norm) last = host::last_call(NVSHMEM_TEAM_WORLD);
  return agree_on({times, fused.count_wrong(calls + kLeadIn), last});
}

Bench::Run Bench::agree_on(Run run) {
  std::vector<double> figures{run.times.mean, run.times.median, run.times.p99,
                              static_cast<double>(run.wrong)};
  take_largest(figures);
  // A PE keeps its own count too, since the exchange is itself a call under test.
  return {{figures[0], figures[1], figures[2]},
          std::max<uint64_t>(run.wrong, std::llround(figures[3])),
          run.last};
}

Bench::Run Bench::run(const Case& row, int calls) {
  if (is_fused(row.operation)) return run_fused(row, calls);
  const Work work = lay_out(row, calls + kLeadIn);
  cudaStream_t stream = stream_.get();
  check(cudaMemsetAsync(signal_, 0, sizeof *signal_, stream), "clearing the signal");
  check(cudaMemsetAsync(wrong_.get(), 0, sizeof *wrong_, stream), "clearing the count of errors");
  check(enqueue_fill(work, stream), "filling the buffers");
  const bool launches = on_stream(row.scope) || row.operation == Operation::bare_copy;
  const Times times = summarise(
      launches ? time_on_stream(row.scope, work.calls, [&](int index) { enqueue(row, work, index); })
               : time_in_kernel(row, work));

  abi::Call last{};
  if (is_collective(row.operation)) {
    last = host::last_call(NVSHMEM_TEAM_WORLD);
  } else {
    last.route = nvshmem_ptr(signal_, work.next_pe()) != nullptr ? abi::Route::peer : abi::Route::network;
    nvshmemx_barrier_all_on_stream(stream);
  }
  check(enqueue_check(work, wrong_.get(), stream), "checking the results");
  unsigned long long wrong = 0;
  copy(&wrong, wrong_.get(), sizeof wrong, stream);
  return agree_on({times, wrong, last});
}

Work Bench::lay_out(const Case& row, int calls) {
  Work work{};
  work.operation = row.operation;
  work.type = row.type;
  work.op = row.op;
  work.width = static_cast<int>(abi::row_of(row.type).bytes);
  work.count = row.count;
  work.slot_bytes = round_up(std::max<size_t>(row.total_bytes(pes_), 1), 128);
  work.slots = 1;
  if (options_.changing && row.operation < Operation::flag_round_trip) {
    // A whole number of turns of the root where that fits, so that no PE is root twice in a row.
    const size_t fit = std::max<size_t>(kChangingBytes / work.slot_bytes, 2);
    const size_t turns = fit >= static_cast<size_t>(pes_) ? fit - fit % static_cast<size_t>(pes_) : fit;
    work.slots = static_cast<int>(std::min<size_t>(turns, calls));
  }
  const size_t needed = work.slot_bytes * static_cast<size_t>(work.slots);
  if (needed > buffer_bytes_) {
    nvshmem_free(buffers_);
    buffer_bytes_ = std::max(needed, kChangingBytes);
    buffers_ = allocate_symmetric<char>(2 * buffer_bytes_);
  }
  work.dst = buffers_;
  work.src = buffers_ + buffer_bytes_;
  work.calls = calls;
  work.first_root = options_.root;
  work.pe = pe_;
  work.pes = pes_;
  work.salt = ++salt_;
  work.signal = signal_;
  work.stamps = stamps_.get();
  return work;
}

Launch Bench::shape(Scope scope) const {
  const unsigned threads = options_.threads != 0 ? options_.threads : kScale.threads;
  const unsigned blocks = options_.blocks != 0 ? options_.blocks : kScale.blocks;
  if (on_stream(scope)) return {kScale.copy_blocks, kScale.threads, false, stream_.get()};
  if (scope == Scope::grid) return {blocks, threads, true, stream_.get()};
  return {1, scope == Scope::thread ? 1 : scope == Scope::warp ? 32 : threads, false, stream_.get()};
}

std::vector<double> Bench::time_in_kernel(const Case& row, Work work) {
  const Launch launch = shape(row.scope);
  // Every destination is ready before any PE writes to one.
  nvshmemx_barrier_all_on_stream(launch.stream);
  if (is_collective(row.operation)) {
    work.staging_bytes = staging_bytes_;
    check(launcher_of(row, staging_bytes_ != 0)(launch, work), "launching the kernel");
  } else if (row.operation == Operation::flag_round_trip) {
    auto* peer_signal = static_cast<uint64_t*>(nvshmem_ptr(signal_, work.partner()));
    check(launch_flag_round_trip(launch, work, peer_signal), "launching the kernel");
  } else {
    check(launch_point_to_point(row.scope, launch, work), "launching the kernel");
  }

  const auto calls = static_cast<size_t>(work.calls);
  std::vector<uint64_t> stamps(calls + 2);
  copy(stamps.data(), work.stamps, stamps.size() * sizeof(uint64_t), launch.stream);
  // The cycle counter is fine enough for one call, and the timer says how long a cycle was.
  const double tick =
      static_cast<double>(stamps.back()) / 1e3 / static_cast<double>(stamps[calls] - stamps[0]);
  std::vector<double> samples;
  for (size_t i = kLeadIn; i < calls; ++i)
    samples.push_back(static_cast<double>(stamps[i + 1] - stamps[i]) * tick);
  return samples;
}

void Bench::enqueue(const Case& row, const Work& work, int index) const {
  if (row.operation != Operation::bare_copy) return enqueue_call(work, index, stream_.get());
  const Launch launch = work.count == 0 ? shape(Scope::thread) : shape(row.scope);
  check(launch_bare_copy(launch, work, static_cast<char*>(nvshmem_ptr(work.dst, work.next_pe()))),
        "launching the copy");
}

std::vector<double> Bench::time_on_stream(Scope scope, int calls,
                                          const std::function<void(int)>& enqueue_one) {
  cudaStream_t stream = stream_.get();
  const auto enqueue = [&](int first, int end) {
    for (int index = first; index < end; ++index) enqueue_one(index);
  };
  // An event costs about as much as a small call, so a sample is the mean of a batch.
  const int batch = std::max((calls - kLeadIn) / 20, 1);
  std::vector<int> bounds{0};
  for (int end = kLeadIn; end < calls; end += batch) bounds.push_back(end);
  bounds.push_back(calls);

  std::vector<Graph> graphs;
  for (size_t i = 1; scope == Scope::graph && i < bounds.size(); ++i) {
    graphs.push_back(capture(stream, [&] { enqueue(bounds[i - 1], bounds[i]); }));
    check(cudaGraphUpload(graphs.back().get(), stream), "uploading a graph");
  }
  nvshmemx_barrier_all_on_stream(stream);
  std::vector<Event> events;
  for (size_t i = 1; i < bounds.size(); ++i) {
    if (graphs.empty()) {
      enqueue(bounds[i - 1], bounds[i]);
    } else {
      check(cudaGraphLaunch(graphs[i - 1].get(), stream), "replaying a graph");
    }
    events.push_back(record_event(stream));
  }
  check(cudaStreamSynchronize(stream), "running the calls");

  std::vector<double> samples;
  for (size_t i = 1; i < events.size(); ++i) {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, events[i - 1].get(), events[i].get()), "reading the time");
    const int timed = bounds[i + 1] - bounds[i];
    samples.insert(samples.end(), static_cast<size_t>(timed), milliseconds * 1e3 / timed);
  }
  return samples;
}

void Bench::take_largest(std::vector<double>& values) {
  const size_t bytes = values.size() * sizeof(double);
  copy(exchange_, values.data(), bytes, stream_.get());
  if (nvshmemx_double_max_reduce_on_stream(NVSHMEM_TEAM_WORLD, exchange_ + kExchanged, exchange_,
                                           values.size(), stream_.get()) != 0) {
    throw std::runtime_error("the PEs could not exchange their times");
  }
  copy(values.data(), exchange_ + kExchanged, bytes, stream_.get());
}

}  // namespace heddle::perftest
