// errors_program PES MISTAKE: a job of three PEs that makes the named mistake, mostly on PE 1.
#include <heddle/nvshmem.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <heddle/host.hpp>
#include <optional>
#include <string_view>
#include <thread>

#include "tests/errors/kernels.hpp"
#include "tests/errors/pes.hpp"

namespace heddle::test {
namespace {

constexpr size_t kFloats = 1 << 18;
constexpr int kWorld = NVSHMEM_TEAM_WORLD;

int pe = -1;
bool odd = false;  ///< this is the PE that errs
float* a = nullptr;
float* b = nullptr;
uint64_t* word = nullptr;

void kernel(const Arguments& arguments) {
  start_kernel(arguments);
  cudaDeviceSynchronize();
}

/// The others wait in a kernel meanwhile, which has to be stopped too.
void odd_kernel(const Arguments& arguments) { kernel(odd ? arguments : Arguments{Call::barrier}); }
void pause_for(int milliseconds) { usleep(static_cast<useconds_t>(milliseconds) * 1000); }
void print_status(int status) { std::printf("PE %d got status %d\n", pe, status); }

float* outside_heap() {
  void* memory = nullptr;
  cudaMalloc(&memory, kFloats * sizeof(float));
  return static_cast<float*>(memory);
}

nvshmem_team_t split(int start = 0, int size = 3) {
  nvshmem_team_t team = NVSHMEM_TEAM_INVALID;
  nvshmem_team_split_strided(kWorld, start, 1, size, nullptr, 0, &team);
  return team;
}

nvshmem_team_t destroyed_team() {
  const nvshmem_team_t team = split();
  nvshmem_team_destroy(team);
  return team;
}

void join_team(int size, int index) {
  nvshmem_team_t team = NVSHMEM_TEAM_INVALID;
  nvshmem_team_config_t config = NVSHMEM_TEAM_CONFIG_INITIALIZER;
  config.uniqueid = 7;
  nvshmemx_team_init(&team, &config, NVSHMEM_TEAM_CONFIG_MASK_UNIQUEID, size, index);
}

/// An alltoalls from the odd elements of one buffer to its even ones.
void exchange_interleaved(bool in_kernel) {
  constexpr int kCount = 4;
  std::array<float, size_t{2} * 3 * kCount> data{};
  for (int i = 0; i < 3 * kCount; ++i) data[2 * i + 1] = static_cast<float>(100 * pe + i);
  cudaMemcpy(a, data.data(), sizeof data, cudaMemcpyHostToDevice);
  cudaDeviceSynchronize();
  if (in_kernel) kernel({Call::alltoalls, kWorld, a, a + 1, kCount, 0, 2});
  if (!in_kernel && nvshmem_float_alltoalls(kWorld, a, a + 1, 2, 2, kCount) != 0) std::exit(3);
  cudaMemcpy(data.data(), a, sizeof data, cudaMemcpyDeviceToHost);
  for (int i = 0; i < 3 * kCount; ++i) {
    const int sent = 100 * (i / kCount) + pe * kCount + i % kCount;
    if (data[2 * i] != static_cast<float>(sent)) std::exit(4);
  }
}

/// PE 1 sends to PE 0.
void send_and_receive(size_t sent, size_t received, int senders_team = kWorld) {
  if (pe == 1 && sent != 0) host::Team::borrow(senders_team).send(a, sent, 0, nullptr);
  if (pe == 0) host::Team::world().receive(b, received, 1, nullptr);
  cudaDeviceSynchronize();
}

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

void replay_twice_at_once(void (*enqueue)(cudaStream_t)) {
  std::array<cudaStream_t, 2> streams{};
  for (cudaStream_t& stream : streams) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    stream = new_stream();
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
    enqueue(stream);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiateWithFlags(&executable, graph, 0);
    cudaGraphLaunch(executable, stream);
  }
  cudaDeviceSynchronize();
}

/// Stops this process for a while, as a debugger would.
void freeze_for(int milliseconds) {
  const pid_t frozen = getpid();
  if (fork() == 0) {
    pause_for(milliseconds);
    kill(frozen, SIGCONT);
    _exit(0);
  }
  (void)raise(SIGSTOP);
}

/// PE 0 makes `call()`, and then all meet on the host.
void while_pe_2_is_stopped(void (*call)()) {
  constexpr int kMilliseconds = 5000;
  if (pe == 2) freeze_for(kMilliseconds);
  if (pe == 1) pause_for(kMilliseconds);
  if (pe == 0) {
    pause_for(500);
    call();
    cudaDeviceSynchronize();
  }
  nvshmem_free(a);
}

/// Owns the job and a buffer, and throws past them unless this PE is to go on with `others`.
void throw_past_objects(bool throws, bool past_session, void (*others)(), void (*handler)()) {
  try {
    std::optional<host::Session> session;
    if (past_session) {
      session.emplace();
      nvshmem_finalize();
    }
    const host::Team team = host::Team::world().split(0, 1, 3);
    const host::Buffer<float> buffer(8);
    if (throws) throw std::runtime_error("bad input");
    others();
  } catch (const std::runtime_error& error) {
    std::printf("PE %d handles %s\n", nvshmem_my_pe(), error.what());
    handler();
  }
}

void barrier_in_kernel() { kernel({Call::barrier}); }

void fork_and_exit(void (*at_exit)()) {
  const pid_t child = fork();
  if (child == 0) std::exit(std::atexit(at_exit));
  int status = -1;
  waitpid(child, &status, 0);
  print_status(WIFEXITED(status) ? WEXITSTATUS(status) : -1);
  nvshmem_barrier_all();
}

int init_again(int rank, int size) {
  const nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
  nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
  nvshmemx_set_attr_uniqueid_args(rank, size, &id, &attributes);
  return nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
}

struct Mistake {
  std::string_view name;
  void (*make)();
};

// clang-format off
constexpr Mistake kMistakes[] = {
    {"none", [] { kernel({Call::float_sum, kWorld, a, b}); }},

    {"kernel: pe", [] { odd_kernel({Call::put, kWorld, a, b, 4, 3}); }},
    {"kernel: negative pe", [] { odd_kernel({Call::atomic_add, kWorld, word, nullptr, 1, -1}); }},
    {"kernel: root", [] { kernel({Call::broadcast, kWorld, a, b, 4, 3}); }},
    {"kernel: put outside", [] { odd_kernel({Call::put, kWorld, outside_heap(), b}); }},
    {"kernel: get outside", [] { odd_kernel({Call::get, kWorld, a, outside_heap()}); }},
    {"kernel: word before the heap", [] { odd_kernel({.call = Call::put_at_heap_start, .option = -1}); }},
    {"kernel: last word", [] { kernel({.call = Call::put_at_heap_end, .option = -1}); }},
    {"kernel: word behind the heap", [] { odd_kernel({Call::put_at_heap_end}); }},
    {"kernel: word far off", [] { odd_kernel({Call::atomic_add, kWorld, word + (size_t{1} << 50)}); }},
    {"kernel: reduce from null", [] { kernel({Call::float_sum, kWorld, a, odd ? nullptr : b}); }},
    {"kernel: reduce past the end", [] { odd_kernel({Call::float_sum, kWorld, a, b, size_t{1} << 38}); }},
    {"kernel: past the end", [] { odd_kernel({Call::put, kWorld, a, b, size_t{1} << 40}); }},
    {"kernel: count overflows", [] { odd_kernel({Call::fcollect, kWorld, a, b, SIZE_MAX / 2}); }},
    {"kernel: destroyed team", [] { odd_kernel({Call::barrier, destroyed_team()}); }},
    {"kernel: no member", [] { kernel({Call::barrier, split(0, 2)}); }},
    {"kernel: wild team", [] { odd_kernel({Call::barrier, 123456}); }},
    {"kernel: channel", [] { odd_kernel({.call = Call::sync_on_channel, .option = 256}); }},
    {"kernel: overlap", [] { kernel({Call::float_sum, kWorld, a, a + 1}); }},
    {"kernel: pull in place", [] { kernel({Call::pull_sum, kWorld, a, a}); }},
    {"kernel: alltoalls in place", [] { kernel({Call::alltoalls, kWorld, a, a, 4, 0, 1}); }},
    {"kernel: alltoalls interleaved", [] { exchange_interleaved(true); }},
    {"kernel: alltoallv overlap", [] { kernel({Call::alltoallv, kWorld, a, odd ? a + 11 : b}); }},
    {"kernel: long alltoallv overlap", [] { kernel({Call::alltoallv, kWorld, a, odd ? a + 899 : b, 300}); }},
    {"kernel: alltoallv overflow", [] { kernel({Call::alltoallv, kWorld, a, b, 4, 0, 11}); }},
    {"kernel: long alltoallv overflow", [] { kernel({Call::alltoallv, kWorld, a, b, 300, 0, 899}); }},
    {"kernel: alltoallv adjacent", [] { kernel({Call::alltoallv, kWorld, a, a + 12}); }},
    {"kernel: misaligned", [] { odd_kernel({Call::atomic_add, kWorld, a + 1}); }},
    {"kernel: signal operator", [] { odd_kernel({.call = Call::signal, .dst = word, .option = 77}); }},
    {"put and signal: operator", [] { odd_kernel({Call::put_signal, kWorld, a, b, 4, 0, 77, 1, word}); }},
    {"put and signal: signal", [] { odd_kernel({Call::put_signal, kWorld, a, b, 4, 0, NVSHMEM_SIGNAL_SET}); }},
    {"put and signal: data", [] { odd_kernel({Call::put_signal, kWorld, nullptr, b, 4, 0, NVSHMEM_SIGNAL_SET, 1, word}); }},
    {"put and signal: pe", [] { odd_kernel({Call::put_signal, kWorld, a, b, 4, 3, NVSHMEM_SIGNAL_SET, 1, word}); }},
    {"kernel: comparison", [] { odd_kernel({.call = Call::wait, .dst = word, .option = -2}); }},
    {"kernel: exit 7", [] { odd_kernel({.call = Call::global_exit, .option = 7}); }},
    {"kernel: exit 0", [] { odd_kernel({.call = Call::global_exit, .option = 0}); std::exit(3); }},

    // The others stay away, so that neither block can finish before the other starts.
    {"channel: two blocks", [] { odd ? kernel({.call = Call::float_sum, .dst = a, .src = b, .blocks = 2}) : pause_for(60000); }},
    {"channel: abandoned", [] { odd ? (kernel({Call::abandon}), kernel({Call::barrier})) : pause_for(60000); }},
    {"channel: abandoned, long", [] {
       odd_kernel({Call::abandon, NVSHMEMX_TEAM_SAME_MYPE_NODE});
       odd_kernel({Call::float_sum, NVSHMEMX_TEAM_SAME_MYPE_NODE, a, b, 1 << 13});
     }},
    {"channel: held twice", [] { odd_kernel({Call::sum_and_hold, NVSHMEMX_TEAM_SAME_MYPE_NODE, a, b, 4, 0, 0, 2}); }},
    {"channel: held twice, long", [] { odd_kernel({Call::sum_and_hold, NVSHMEMX_TEAM_SAME_MYPE_NODE, a, b, 1 << 13, 0, 0, 2}); }},
    {"channel: wait first", [] { odd_kernel({Call::wait_first}); }},
    {"channel: arrive twice", [] { odd ? kernel({Call::arrive_twice}) : pause_for(60000); }},
    {"channel: last index", [] { kernel({Call::send}); }},
    {"channel: index", [] { odd_kernel({Call::send_past_the_end}); }},
    {"channel: member", [] { odd_kernel({.call = Call::send, .pe = 3}); }},
    {"channel: negative member", [] { odd_kernel({.call = Call::send, .pe = -1}); }},

    {"graphs: two sums", [] {
       if (!odd) pause_for(60000);
       replay_twice_at_once([](cudaStream_t s) { nvshmemx_float_sum_reduce_on_stream(kWorld, a, b, 4, s); });
     }},
    {"graphs: two receives", [] {
       if (!odd) pause_for(60000);
       replay_twice_at_once([](cudaStream_t s) { host::Team::world().receive(a, 4, 0, s); });
     }},
    {"pair: size", [] { send_and_receive(8, 4); }},
    {"pair: many lanes", [] { send_and_receive(4, kFloats); }},
    {"pair: team", [] { send_and_receive(4, 4, split()); }},
    {"pair: no send", [] { pe == 0 ? send_and_receive(0, 4) : pause_for(60000); }},
    {"differ: memory on a stream", [] {
       host::Team::world().reduce(a, odd ? outside_heap() : b, kFloats, host::Reduction::max(), nullptr);
       cudaDeviceSynchronize();
     }},

    {"named: routes", [] { odd_kernel({Call::mapped_barrier}); }},
    {"named: routes of values", [] { odd_kernel({Call::mapped_values}); }},
    {"named: one shot", [] { odd_kernel({Call::one_shot_sum, kWorld, a, b}); }},

    {"host: pe", [] { if (odd) nvshmem_putmem(a, b, 4, 3); }},
    {"host: put outside", [] { if (odd) nvshmemx_putmem_on_stream(outside_heap(), b, 4, 0, nullptr); }},
    {"host: past the end", [] { if (odd) nvshmem_getmem(a, b, size_t{1} << 40, 0); }},
    {"host: root", [] { print_status(nvshmem_float_broadcast(kWorld, a, b, 4, 3)); }},
    {"host: gather outside", [] { print_status(nvshmem_float_fcollect(kWorld, outside_heap(), b, 4)); }},
    {"host: overlap", [] { print_status(nvshmemx_float_sum_reduce_on_stream(kWorld, a, a + 1, 4, nullptr)); }},
    {"host: alltoalls in place", [] { print_status(nvshmem_float_alltoalls(kWorld, a, a, 1, 1, 1)); }},
    {"host: alltoalls interleaved", [] { exchange_interleaved(false); }},
    {"host: destroyed team", [] { print_status(nvshmem_barrier(destroyed_team())); }},
    {"host: destroy twice", [] { nvshmem_team_destroy(destroyed_team()); }},
    {"host: double free", [] { nvshmem_free(a); nvshmem_free(a); }},
    {"host: free inside", [] { nvshmem_free(a + 1); }},
    {"host: launch too large", [] { print_status(launch_collectively(1 << 20)); }},
    {"host: all exit 0", [] { odd ? (pause_for(500), nvshmem_global_exit(0)) : nvshmem_finalize(); }},
    {"host: exit 7", [] { odd ? nvshmem_global_exit(7) : kernel({Call::barrier}); }},

    {"differ: malloc", [] { nvshmem_malloc(odd ? 2048 : 1024); }},
    {"differ: free", [] { nvshmem_free(odd ? b : a); }},
    {"differ: free and split", [] { odd ? nvshmem_free(a) : static_cast<void>(split()); }},
    {"differ: triple", [] { split(0, odd ? 2 : 3); }},
    {"differ: team size", [] { join_team(odd ? 2 : 3, pe); }},
    {"differ: team index", [] { join_team(3, odd ? 0 : pe); }},
    {"differ: malloc and barrier", [] { odd ? static_cast<void>(nvshmem_malloc(8)) : nvshmem_barrier_all(); }},
    {"differ: finalize and kernel", [] { if (!odd) kernel({Call::barrier}); }},
    {"differ: call", [] { odd_kernel({Call::float_sum, kWorld, a, b}); }},
    {"differ: count", [] { kernel({Call::float_sum, kWorld, a, b, odd ? 8U : 4U}); }},
    {"differ: large count", [] { kernel({Call::float_sum, kWorld, a, b, odd ? kFloats : 4}); }},
    {"differ: type", [] { kernel({odd ? Call::int_sum : Call::float_sum, kWorld, a, b}); }},
    {"differ: operator", [] { kernel({odd ? Call::float_max : Call::float_sum, kWorld, a, b}); }},
    {"differ: root", [] { kernel({Call::broadcast, kWorld, a, b, 4, odd ? 1 : 0}); }},
    {"differ: scope", [] { kernel({odd ? Call::float_sum_by_thread : Call::float_sum, kWorld, a, b, 1024}); }},
    {"differ: buffers", [] { kernel({Call::float_sum, kWorld, odd ? a + 4 : a, b, kFloats / 2}); }},
    {"differ: private buffers", [] { kernel({Call::float_sum, kWorld, a, odd ? outside_heap() : b, kFloats}); }},
    {"differ: on the host", [] { nvshmem_float_fcollect(kWorld, a, b, odd ? 8 : 4); }},
    {"differ: late, in a subteam", [] {
       const nvshmem_team_t team = split(1, 2);
       if (odd) pause_for(2000);
       if (pe != 0) kernel({Call::float_sum, team, a, b, odd ? 8U : 4U});
     }},

    {"slow: host", [] {
       kernel({Call::broadcast, kWorld, a, b});
       if (odd) pause_for(3500);
       kernel({Call::barrier});
     }},
    {"slow: kernel before malloc", [] {
       if (odd) start_kernel({.call = Call::pause, .option = 4000});
       start_kernel({Call::barrier});
       if (!odd) cudaDeviceSynchronize();
       nvshmem_malloc(8);
     }},
    {"slow: host beside its kernel", [] {
       cudaStream_t stream = new_stream();
       if (odd) nvshmemx_barrier_on_stream(kWorld, stream), pause_for(5000);
       nvshmem_malloc(8);
       if (!odd) nvshmemx_barrier_on_stream(kWorld, stream);
       cudaStreamSynchronize(stream);
     }},
    {"stuck: two threads", [] {
       const std::array teams{split(), split()};
       std::thread first(nvshmem_barrier, teams[odd ? 1 : 0]);
       pause_for(300);
       nvshmem_barrier(teams[odd ? 0 : 1]);
       first.join();
     }},
    {"stuck: wide grid", [] { odd ? pause_for(60000) : kernel({.call = Call::grid_sum, .dst = a, .src = b, .count = kFloats, .blocks = 100}); }},
    {"slow: malloc", [] { if (odd) pause_for(3000); nvshmem_malloc(1024); }},
    {"slow: stopped PE 0", [] { if (pe == 0) freeze_for(7000); kernel({Call::barrier}); }},
    {"slow: stopped target", [] { while_pe_2_is_stopped([] { kernel({Call::put, kWorld, a, b, 4, 2}); }); }},
    {"slow: stopped target of a get", [] { while_pe_2_is_stopped([] { kernel({Call::get, kWorld, a, b, 4, 2}); }); }},
    {"slow: stopped target and full ring", [] {
       while_pe_2_is_stopped([] { for (int i = 0; i < 6; ++i) kernel({Call::put, kWorld, a, b, kFloats, 2}); });
     }},
    {"stuck: barrier", [] { odd ? pause_for(60000) : kernel({Call::barrier}); }},
    {"stuck: signal", [] {
       if (pe == 0) kernel({Call::signal, kWorld, word, nullptr, 3, 1, NVSHMEM_SIGNAL_SET});
       odd ? kernel({Call::wait, kWorld, word, nullptr, 5, 0, NVSHMEM_CMP_GE}) : pause_for(60000);
     }},
    {"stuck: team", [] { odd ? pause_for(60000) : join_team(3, pe); }},
    {"stuck: two teams", [] { const nvshmem_team_t team = split(); kernel({Call::barrier, odd ? team : kWorld}); }},

    {"dies: before barrier", [] { if (odd) (void)raise(SIGKILL); kernel({Call::barrier}); }},
    {"dies: beside long kernels", [] {
       if (odd) { pause_for(300); (void)raise(SIGKILL); }
       kernel({.call = Call::pause, .option = 60000});
     }},
    {"dies: beside launches", [] {
       if (odd) { pause_for(300); (void)raise(SIGKILL); }
       while (cudaGetLastError() == cudaSuccess) kernel({.call = Call::pause, .option = 1});
     }},
    {"dies: PE 0", [] { if (pe == 0) (void)raise(SIGKILL); kernel({Call::barrier}); }},
    {"dies: in kernel", [] {
       start_kernel({Call::wait, kWorld, word, nullptr, 1, 0, NVSHMEM_CMP_EQ});
       pause_for(300);
       if (odd) (void)raise(SIGKILL);
       cudaDeviceSynchronize();
     }},
    {"dies: in malloc", [] { if (odd) alarm(1); if (pe == 2) pause_for(1500); nvshmem_malloc(1024); }},
    {"leaves: before barrier", [] { if (odd) std::exit(0); kernel({Call::barrier}); }},
    {"leaves: all", [] { std::exit(0); }},
    {"leaves: all with 5", [] { std::exit(5); }},

    {"throws: and exits", [] { throw_past_objects(odd, true, barrier_in_kernel, [] { std::exit(6); }); }},
    {"throws: and lingers", [] { throw_past_objects(odd, true, barrier_in_kernel, [] { pause_for(60000); }); }},
    {"throws: and finalizes", [] { throw_past_objects(odd, false, barrier_in_kernel, [] {}); }},
    {"throws: and goes on", [] { throw_past_objects(odd, false, [] {}, [] {}); barrier_in_kernel(); }},
    {"throws: past a team and goes on", [] {
       try {
         const host::Team team = host::Team::world().split(0, 1, 3);
         if (odd) throw std::runtime_error("bad input");
       } catch (const std::runtime_error& error) { std::puts(error.what()); }
       barrier_in_kernel();
     }},
    {"throws: all", [] { throw_past_objects(true, false, [] {}, [] { nvshmem_free(nvshmem_malloc(8)); }); }},
    {"throws: all past the session", [] { throw_past_objects(true, true, [] {}, [] { print_status(nvshmemx_init_status()); std::exit(6); }); }},
    {"fork: finalizes", [] { fork_and_exit([] { nvshmem_free(a); nvshmem_finalize(); }); }},
    {"fork: communicates", [] { odd ? fork_and_exit(nvshmem_barrier_all) : nvshmem_barrier_all(); }},
    {"init: another rank", [] { if (odd) print_status(init_again(0, 2)); }},
    {"init: the same rank", [] { print_status(init_again(pe, 3)); nvshmem_finalize(); nvshmem_barrier_all(); }},
    {"destroy while capturing", [] {
       const nvshmem_team_t team = split();
       if (odd) cudaStreamBeginCapture(new_stream(), cudaStreamCaptureModeGlobal);
       nvshmem_team_destroy(team);
     }},
    {"reset: then finalize", [] { if (odd) cudaDeviceReset(), pause_for(500); }},
    {"reset: then CUDA", [] { if (odd) cudaDeviceReset(), outside_heap(); nvshmem_barrier_all(); }},
    {"reset: all, then exit", [] { cudaDeviceReset(); pause_for(500); std::exit(0); }},
    {"host: exit 0 beside kernels", [] { odd ? (pause_for(500), nvshmem_global_exit(0)) : barrier_in_kernel(); }},

    {"finalize twice", [] { nvshmem_finalize(); }},
    {"after finalize: host", [] { nvshmem_finalize(); nvshmem_malloc(8); }},
    {"after finalize: status", [] { nvshmem_finalize(); print_status(nvshmem_barrier(kWorld)); std::exit(0); }},
    {"after finalize: kernel", [] { nvshmem_finalize(); kernel({Call::barrier}); std::exit(cudaGetLastError() != cudaSuccess); }},
};
// clang-format on

bool start_job(const Start& start) {
  if (start.join() != 0) return false;
  pe = nvshmem_my_pe();
  odd = pe == 1;
  word = static_cast<uint64_t*>(nvshmem_calloc(1, sizeof *word));
  a = static_cast<float*>(nvshmem_calloc(kFloats, sizeof *a));
  b = static_cast<float*>(nvshmem_calloc(kFloats, sizeof *b));
  return b != nullptr;
}

int run(const Start& start) {
  std::string_view name = start.argument;
  if (name == "before init: host") nvshmem_barrier_all();
  if (name == "before init: kernel") {
    kernel({Call::barrier});
    return cudaGetLastError() != cudaSuccess ? 1 : 0;
  }
  if (name == "dies: before init" && start.pe == 1) return 4;
  if (name == "untraceable") {
    prctl(PR_SET_DUMPABLE, 0);
    name = "none";
  }
  if (!start_job(start)) return 1;
  if (name == "reset: between jobs") {
    nvshmem_finalize();
    cudaDeviceReset();
    if (!start_job(start)) return 1;
    nvshmem_float_sum_reduce(kWorld, a, b, 4);
    name = "none";
  }
  if (name == "init again") {
    nvshmem_finalize();
    if (!start_job(start)) return 1;
    name = "differ: count";
  }
  for (const Mistake& mistake : kMistakes) {
    if (mistake.name != name) continue;
    mistake.make();
    nvshmem_finalize();
    std::printf("PE %d finished\n", pe);
    return 0;
  }
  std::printf("there is no mistake '%s'\n", start.argument.c_str());
  return 2;
}

}  // namespace
}  // namespace heddle::test

int main(int argc, char** argv) { return heddle::test::run_pes(argc, argv, heddle::test::run); }
