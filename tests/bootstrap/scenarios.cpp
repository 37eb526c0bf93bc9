#include "tests/bootstrap/scenarios.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <map>
#include <random>
#include <thread>

#include "bootstrap/control/control_plane.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "bootstrap/control/peer_table.hpp"
#include "tests/support/process_usage.hpp"

namespace heddle::test {
namespace {

using namespace std::chrono_literals;
using bootstrap::Channel;
using bootstrap::Options;

void require(bool holds, const char* what) {
  if (!holds) throw Error(Status::internal, std::string("wrong: ") + what);
}

std::string part_of(int pe, int round, size_t bytes) {
  return std::string(bytes, static_cast<char>(pe * 7 + round)) + std::to_string(pe);
}

void gather_and_check(Channel& channel, bootstrap::Members members, int round, size_t bytes) {
  const auto parts = channel.allgather_bytes(members, "gather", part_of(channel.rank(), round, bytes));
  for (size_t i = 0; i < members.size(); ++i)
    require(parts[i] == part_of(members[i], round, bytes), "a part");
}

/// All PEs draw the same subsets, in any order, and those outside one run ahead.
void random_subsets(Channel& channel) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<int> members(channel.world().begin(), channel.world().end());
    std::ranges::shuffle(members, random);
    members.resize(1 + random() % members.size());
    const size_t bytes = round % 50 == 0 ? 300'000 : random() % 100;
    if (std::ranges::count(members, channel.rank()) != 0) gather_and_check(channel, members, round, bytes);
  }
}

/// Odd PEs offer nothing.
void descriptors(Channel& channel) {
  const int rank = channel.rank();
  const bootstrap::Descriptor file(::memfd_create("offer", 0));
  require(::write(file.get(), &rank, sizeof rank) == sizeof rank, "write");
  const auto received = channel.share_descriptor(channel.world(), "share", rank % 2 == 0 ? file.get() : -1);
  for (int pe = 0; pe < channel.size(); ++pe) {
    const bool due =
        pe != rank && pe % 2 == 0 && channel.descriptor_group(pe) == channel.descriptor_group(rank);
    require(static_cast<bool>(received[pe]) == due, "who shares");
    int content = -1;
    require(!due || (::pread(received[pe].get(), &content, sizeof content, 0) > 0 && content == pe),
            "the file");
  }
}

void messages(Channel& channel) {
  constexpr int kCount = 100;
  std::vector<int> next(channel.size());
  std::atomic<int> received = 0;
  std::atomic<int> ticks = 0;
  channel.on_message(bootstrap::kTestTags, [&](int from, std::string_view text) {
    require(text == std::to_string(next[from]++), "the order of messages");
    ++received;
  });
  channel.on_tick([&] { ++ticks; });
  channel.barrier(channel.world(), "listening");
  for (int i = 0; i < kCount; ++i) {
    for (const int pe : channel.world()) channel.send(pe, bootstrap::kTestTags, std::to_string(i));
  }
  while (received < kCount * channel.size() || ticks == 0) std::this_thread::sleep_for(1ms);
  channel.on_message(bootstrap::kTestTags, nullptr);
  channel.on_tick(nullptr);
}

void everything(Channel& channel) {
  const int last = channel.size() - 1;
  const auto ranks = channel.allgather(channel.world(), "ranks", channel.rank());
  require(std::ranges::equal(ranks, channel.world()), "the ranks");
  require(!channel.agree(channel.world(), "consent", ""), "consent");
  const auto objection = channel.agree(channel.world(), "objection", channel.rank() == last ? "no" : "");
  require(objection && objection->pe == last && objection->reason == "no", "the objection");
  require(channel.last_call() == "objection" && !channel.waiting(), "the last call");
  random_subsets(channel);
  descriptors(channel);
  messages(channel);
}

/// PE 0 lets the last PE come only once it has seen itself wait for just that one.
void waiting(Channel& channel) {
  const int last = channel.size() - 1;
  std::atomic<bool> released = false;
  channel.on_message(bootstrap::kTestTags, [&](int, std::string_view) { released = true; });
  channel.barrier(channel.world(), "listening");
  channel.on_tick([&] {
    const auto wait = channel.waiting();
    if (wait && wait->call == "late" && wait->awaited == std::vector{last})
      channel.send(last, bootstrap::kTestTags, "");
  });
  while (channel.rank() == last && !released) std::this_thread::sleep_for(1ms);
  channel.barrier(channel.world(), "late");
  channel.on_message(bootstrap::kTestTags, nullptr);
  channel.on_tick(nullptr);
}

void scale(Channel& channel) {
  gather_and_check(channel, channel.world(), 0, 250);
  for (int round = 0; round < 10; ++round) channel.barrier(channel.world(), "barrier");
  const auto open = channel.allgather(channel.world(), "count", open_descriptors());
  // PE 0 has a second link to each PE that it had to remind before that PE had dialed.
  require(open[0] <= 2 * channel.size() + 32 && *std::max_element(open.begin() + 1, open.end()) <= 48,
          "descriptors");
}

void sleep_for_good() {
  while (true) ::pause();
}

void dies(Channel& channel, int victim) {
  channel.barrier(channel.world(), "alive");
  if (channel.rank() == victim) ::raise(SIGKILL);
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

void dies_before_its_child(Channel& channel) {
  if (channel.rank() == 1) leave_a_child_until(::getppid());
  dies(channel, 1);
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

/// Returns false if `name` is not one of the scenarios that go wrong before there is a channel.
bool spoil_start(const std::string& name, Options& options) {
  const bool victim = options.rank == 1;
  if (name == "dies while it waits") {
    if (victim) ::alarm(2);
  } else if (name == "dies with the addresses") {
    if (victim && bootstrap::exchange_roster(*bootstrap::open_launcher(options), options).rank == 1)
      ::raise(SIGKILL);
  } else if (name == "joins late") {
    if (victim) std::this_thread::sleep_for(1500ms);
  } else if (name == "maker is gone") {
    options.id = id_of_a_dead_maker(options);
  } else {
    return false;
  }
  return true;
}

void ends(Channel& channel, int status) {
  channel.on_end([] { log::error("hook ran"); });
  channel.barrier(channel.world(), "hooks are set");
  if (channel.rank() == 0) sleep_for_good();
  if (channel.rank() == 1) channel.end_job(status, "the reason");
  channel.on_tick([&] { channel.end_job(status, "the reason"); });
  sleep_for_good();
}

void outlives_launcher(Channel& channel) {
  // The launcher's pipes go with it.
  require(std::freopen(std::getenv("HEDDLE_TEST_LOG"), "a", stderr) != nullptr, "the log");
  channel.barrier(channel.world(), "logs are open");
  if (channel.rank() == 0) ::kill(::getppid(), SIGKILL);
  std::this_thread::sleep_for(30s);
}

void exit_if(bool leaves) {
  if (leaves) std::exit(0);
}

const std::map<std::string, void (*)(Channel&)> kScenarios = {
    {"nothing", [](Channel&) {}},
    {"everything", everything},
    {"waiting", waiting},
    {"scale", scale},
    {"sizes differ", [](Channel& c) { c.barrier(c.world(), c.rank() == 2 ? "malloc(2)" : "malloc(1)"); }},
    {"members differ",
     [](Channel& c) {
       c.rank() == 1 ? c.barrier(std::vector{1, 2}, "split()") : c.barrier(c.world(), "free()");
     }},
    {"one finalizes", [](Channel& c) { c.rank() == 1 ? void() : c.barrier(c.world(), "malloc(1)"); }},
    {"one is late", [](Channel& c) { c.rank() == 2 ? sleep_for_good() : c.barrier(c.world(), "malloc(1)"); }},
    {"first dies", [](Channel& c) { dies(c, 0); }},
    {"last dies", [](Channel& c) { dies(c, c.size() - 1); }},
    {"dies before its child", dies_before_its_child},
    {"launcher dies", outlives_launcher},
    {"one leaves", [](Channel& c) { exit_if(c.rank() == 1); }},
    {"all leave", [](Channel&) { exit_if(true); }},
    {"ends with 7", [](Channel& c) { ends(c, 7); }},
    {"ends with 0", [](Channel& c) { ends(c, 0); }},
};

void init_again_late(const Options& options) {
  Options patient = options;
  patient.stall_report = 0ms;
  Channel channel(patient);
  channel.close();
  if (channel.rank() == 1) std::this_thread::sleep_for(1500ms);
}

void rounds(const Options& options) {
  const auto repeat = [&](int times) {
    for (int round = 0; round < times; ++round) {
      Channel channel(options);
      descriptors(channel);
      channel.close();
    }
  };
  // A joined thread may stay listed for a moment, so threads are allowed one of slack.
  const auto usage = [] { return std::tuple(open_descriptors(), running_threads(), ::mallinfo2().uordblks); };
  repeat(20);
  const auto [files, threads, bytes] = usage();
  repeat(300);
  const auto [files_after, threads_after, bytes_after] = usage();
  // A kept channel loses its links to PEs that have already exited.
  require(files_after <= files, "open files");
  require(threads_after <= threads + 1, "threads");
  require(bytes_after <= bytes + (64 << 10), "memory");
}

}  // namespace

int run_scenario(const std::string& name, Options options) try {
  if (name == "rounds") rounds(options);
  if (name == "inits again late") init_again_late(options);
  const bool only_joins = name == "rounds" || name == "inits again late" || spoil_start(name, options);
  Channel channel(options);
  if (!only_joins) kScenarios.at(name)(channel);
  channel.close();
  if (channel.rank() == 0) {
    std::printf("passed on %d PEs under %s\n", channel.size(), std::string(channel.launcher()).c_str());
  }
  return 0;
} catch (const std::exception& error) {
  log::error(error.what());
  return 1;
}

}  // namespace heddle::test
