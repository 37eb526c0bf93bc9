#include "tests/bootstrap/scenarios.hpp"

#include <malloc.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <map>
#include <random>
#include <thread>

#include "base/error.hpp"
#include "base/log.hpp"
#include "bootstrap/control/control_plane.hpp"
#include "bootstrap/control/host_collective.hpp"
#include "bootstrap/control/peer_table.hpp"
#include "tests/support/process_usage.hpp"

namespace heddle::test {
namespace {

using namespace std::chrono_literals;
using bootstrap::ControlPlane;
using bootstrap::Options;

void require(bool holds, const char* what) {
  if (!holds) throw Error(Status::internal, std::string("wrong: ") + what);
}

std::string part_of(int pe, int round, size_t bytes) {
  return std::string(bytes, static_cast<char>(pe * 7 + round)) + std::to_string(pe);
}

void gather_and_check(ControlPlane& control, bootstrap::Members members, int round, size_t bytes) {
  const auto parts = control.allgather_bytes(members, "gather", part_of(control.rank(), round, bytes));
  for (size_t i = 0; i < members.size(); ++i)
    require(parts[i] == part_of(members[i], round, bytes), "a part");
}

/// All PEs draw the same subsets, in any order, and those outside one run ahead.
void random_subsets(ControlPlane& control) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<int> members(control.world().begin(), control.world().end());
    std::ranges::shuffle(members, random);
    members.resize(1 + random() % members.size());
    const size_t bytes = round % 50 == 0 ? 300'000 : random() % 100;
    if (std::ranges::count(members, control.rank()) != 0) gather_and_check(control, members, round, bytes);
  }
}

/// Odd PEs offer nothing.
void descriptors(ControlPlane& control) {
  const int rank = control.rank();
  const Descriptor file(::memfd_create("offer", 0));
  require(::write(file.get(), &rank, sizeof rank) == sizeof rank, "write");
  const auto received = control.share_descriptor(control.world(), "share", rank % 2 == 0 ? file.get() : -1);
  for (int pe = 0; pe < control.size(); ++pe) {
    const bool due =
        pe != rank && pe % 2 == 0 && control.descriptor_group(pe) == control.descriptor_group(rank);
    require(static_cast<bool>(received[pe]) == due, "who shares");
    int content = -1;
    require(!due || (::pread(received[pe].get(), &content, sizeof content, 0) > 0 && content == pe),
            "the file");
  }
}

void messages(ControlPlane& control) {
  constexpr int kCount = 100;
  std::vector<int> next(control.size());
  std::atomic<int> received = 0;
  std::atomic<int> ticks = 0;
  control.on_message(bootstrap::kTestTags, [&](int from, std::string_view text) {
    require(text == std::to_string(next[from]++), "the order of messages");
    ++received;
  });
  control.on_tick([&] { ++ticks; });
  control.barrier(control.world(), "listening");
  for (int i = 0; i < kCount; ++i) {
    for (const int pe : control.world()) control.send(pe, bootstrap::kTestTags, std::to_string(i));
  }
  while (received < kCount * control.size() || ticks == 0) std::this_thread::sleep_for(1ms);
  control.on_message(bootstrap::kTestTags, nullptr);
  control.on_tick(nullptr);
}

void objection(ControlPlane& control) {
  const int last = control.size() - 1;
  HostCollective(control, control.world(), "consent").together([] {});
  try {
    HostCollective(control, control.world(), "objection").together([&] {
      if (control.rank() == last) throw Error(Status::invalid_value, "no");
    });
    require(false, "an objection");
  } catch (const SharedError& error) {
    require(error.origin() == last && std::string_view(error.what()) == "no", "the objection");
  }
}

void everything(ControlPlane& control) {
  const auto ranks = control.allgather(control.world(), "ranks", control.rank());
  require(std::ranges::equal(ranks, control.world()), "the ranks");
  objection(control);
  require(control.last_call() == "objection" && !control.waiting(), "the last call");
  random_subsets(control);
  descriptors(control);
  messages(control);
}

/// PE 0 lets the last PE come only once it has seen itself wait for just that one.
void waiting(ControlPlane& control) {
  const int last = control.size() - 1;
  std::atomic<bool> released = false;
  control.on_message(bootstrap::kTestTags, [&](int, std::string_view) { released = true; });
  control.barrier(control.world(), "listening");
  control.on_tick([&] {
    const auto wait = control.waiting();
    if (wait && wait->call == "late" && wait->awaited == std::vector{last})
      control.send(last, bootstrap::kTestTags, "");
  });
  while (control.rank() == last && !released) std::this_thread::sleep_for(1ms);
  control.barrier(control.world(), "late");
  control.on_message(bootstrap::kTestTags, nullptr);
  control.on_tick(nullptr);
}

void scale(ControlPlane& control) {
  gather_and_check(control, control.world(), 0, 250);
  for (int round = 0; round < 10; ++round) control.barrier(control.world(), "barrier");
  const auto open = control.allgather(control.world(), "count", open_descriptors());
  // PE 0 has a second link to each PE that it had to remind before that PE had dialed.
  require(open[0] <= 2 * control.size() + 32 && *std::max_element(open.begin() + 1, open.end()) <= 48,
          "descriptors");
}

void sleep_for_good() {
  while (true) ::pause();
}

void dies(ControlPlane& control, int victim) {
  control.barrier(control.world(), "alive");
  if (control.rank() == victim) ::raise(SIGKILL);
  sleep_for_good();
}

/// The child has inherited all that was open, and stays until `process` has gone.
void leave_a_child_until(pid_t process) {
  if (::fork() != 0) return;
  ::close(STDOUT_FILENO);
  ::close(STDERR_FILENO);
  while (::kill(process, 0) == 0) std::this_thread::sleep_for(20ms);
  ::_exit(0);
}

void dies_before_its_child(ControlPlane& control) {
  if (control.rank() == 1) leave_a_child_until(::getppid());
  dies(control, 1);
}

bootstrap::UniqueId id_of_a_dead_maker(const Options& options) {
  bootstrap::UniqueId id{};
  std::array<int, 2> ends{};
  require(::pipe(ends.data()) == 0, "pipe");
  const pid_t maker = ::fork();
  if (maker == 0) {
    id = bootstrap::make_unique_id(options.sockets);
    leave_a_child_until(::getppid());
    ::_exit(::write(ends[1], &id, sizeof id) == sizeof id ? 0 : 1);
  }
  require(::read(ends[0], &id, sizeof id) == sizeof id && ::waitpid(maker, nullptr, 0) == maker, "the id");
  return id;
}

/// Returns false if `name` is not one of the scenarios that go wrong before there is a control plane.
bool spoil_start(const std::string& name, Options& options) {
  const bool victim = options.rank == 1;
  if (name == "dies while it waits") {
    if (victim) ::alarm(2);
  } else if (name == "dies with the addresses") {
    if (victim && bootstrap::exchange_peer_table(*bootstrap::open_launcher(options), options).rank == 1)
      ::raise(SIGKILL);
  } else if (name == "joins late") {
    if (victim) std::this_thread::sleep_for(1500ms);
  } else if (name == "session is nowhere") {
    // Bound, so that no process can listen there.
    const int holder = ::socket(AF_INET, SOCK_STREAM, 0);
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    socklen_t size = sizeof address;
    require(::bind(holder, reinterpret_cast<sockaddr*>(&address), size) == 0 &&
                ::getsockname(holder, reinterpret_cast<sockaddr*>(&address), &size) == 0,
            "a port");
    options.sockets.session = "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
    options.id = bootstrap::make_unique_id(options.sockets);
  } else if (name == "maker is gone") {
    options.id = id_of_a_dead_maker(options);
  } else {
    return false;
  }
  return true;
}

void ends(ControlPlane& control, int status) {
  control.on_end([](int /*status*/) { log::error("hook ran"); });
  control.barrier(control.world(), "hooks are set");
  if (control.rank() == 0) sleep_for_good();
  if (control.rank() == 1) control.end_job(status, "the reason");
  control.on_tick([&] { control.end_job(status, "the reason"); });
  sleep_for_good();
}

void outlives_launcher(ControlPlane& control) {
  // The launcher's pipes go with it.
  require(std::freopen(std::getenv("HEDDLE_TEST_LOG"), "a", stderr) != nullptr, "the log");
  control.barrier(control.world(), "logs are open");
  if (control.rank() == 0) ::kill(::getppid(), SIGKILL);
  std::this_thread::sleep_for(30s);
}

void exit_if(bool leaves) {
  if (leaves) std::exit(0);
}

const std::map<std::string, void (*)(ControlPlane&)> kScenarios = {
    {"nothing", [](ControlPlane&) {}},
    {"everything", everything},
    {"waiting", waiting},
    {"scale", scale},
    {"sizes differ",
     [](ControlPlane& c) { c.barrier(c.world(), c.rank() == 2 ? "malloc(2)" : "malloc(1)"); }},
    {"members differ",
     [](ControlPlane& c) {
       c.rank() == 1 ? c.barrier(std::vector{1, 2}, "split()") : c.barrier(c.world(), "free()");
     }},
    {"one finalizes", [](ControlPlane& c) { c.rank() == 1 ? void() : c.barrier(c.world(), "malloc(1)"); }},
    {"one is late",
     [](ControlPlane& c) { c.rank() == 2 ? sleep_for_good() : c.barrier(c.world(), "malloc(1)"); }},
    {"first dies", [](ControlPlane& c) { dies(c, 0); }},
    {"last dies", [](ControlPlane& c) { dies(c, c.size() - 1); }},
    {"dies before its child", dies_before_its_child},
    {"launcher dies", outlives_launcher},
    {"one leaves", [](ControlPlane& c) { exit_if(c.rank() == 1); }},
    {"all leave", [](ControlPlane&) { exit_if(true); }},
    {"ends with 7", [](ControlPlane& c) { ends(c, 7); }},
    {"ends with 0", [](ControlPlane& c) { ends(c, 0); }},
};

void init_again_late(const Options& options) {
  Options patient = options;
  patient.stall_report = 0ms;
  ControlPlane control(patient);
  control.close();
  if (control.rank() == 1) std::this_thread::sleep_for(1500ms);
}

void rounds(const Options& options) {
  const auto repeat = [&](int times) {
    for (int round = 0; round < times; ++round) {
      ControlPlane control(options);
      descriptors(control);
      control.close();
    }
  };
  // A joined thread may stay listed for a moment, so threads are allowed one of slack.
  const auto usage = [] { return std::tuple(open_descriptors(), running_threads(), ::mallinfo2().uordblks); };
  repeat(20);
  const auto [files, threads, bytes] = usage();
  repeat(300);
  const auto [files_after, threads_after, bytes_after] = usage();
  // A kept control plane loses its links to PEs that have already exited.
  require(files_after <= files, "open files");
  require(threads_after <= threads + 1, "threads");
  require(bytes_after <= bytes + (64 << 10), "memory");
}

}  // namespace

int run_scenario(const std::string& name, Options options) try {
  if (name == "rounds") rounds(options);
  if (name == "inits again late") init_again_late(options);
  const bool only_joins = name == "rounds" || name == "inits again late" || spoil_start(name, options);
  ControlPlane control(options);
  if (!only_joins) kScenarios.at(name)(control);
  control.close();
  if (control.rank() == 0) {
    std::printf("passed on %d PEs under %s\n", control.size(), std::string(control.launcher()).c_str());
  }
  return 0;
} catch (const std::exception& error) {
  log::error(error.what());
  return 1;
}

}  // namespace heddle::test
