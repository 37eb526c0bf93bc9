// The wire formats and the handshake, against known answers, strangers and seeded garbage.
#include "bootstrap/transport/wire.hpp"

#include <gtest/gtest.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <future>
#include <random>

#include "base/log.hpp"
#include "bootstrap/launchers/launcher.hpp"
#include "bootstrap/launchers/pmi_wire.hpp"
#include "bootstrap/launchers/rendezvous.hpp"
#include "bootstrap/transport/reactor.hpp"

namespace heddle::bootstrap {
namespace {

using namespace std::chrono_literals;

const SocketOptions kLoopback{"=lo", "", "", ""};
constexpr Secret kSecret{0x0706050403020100, 0x0f0e0d0c0b0a0908};

std::string noise(std::mt19937& random, size_t longest) {
  std::string bytes(random() % (longest + 1), '\0');
  // Small numbers make plausible lengths and tags.
  const unsigned range = random() % 2 == 0 ? 256 : 3;
  for (char& byte : bytes) byte = static_cast<char>(random() % range);
  return bytes;
}

/// Two links whose bytes pass through the test, which may record and change them.
class Tapped {
 public:
  explicit Tapped(const Secret& dialers_secret)
      : dialer(7, dialers_secret), acceptor(open(taps_[1]), secret_for_) {
    dialer.attach(open(taps_[0]));
  }

  /// `change(bytes)` sees what the dialer sends.
  void run(const std::function<void(std::string&)>& change) {
    for (int turn = 0; turn < 4; ++turn) {
      pass(acceptor, 1, [](std::string&) {});
      dialer.read(frames);
      pass(dialer, 0, change);
      acceptor.read(frames);
    }
  }

 private:
  static Descriptor open(Descriptor& tap) {
    std::array<int, 2> ends{};
    EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
    tap = Descriptor(ends[0]);
    return Descriptor(ends[1]);
  }
  void pass(Link& sender, int side, const std::function<void(std::string&)>& change) {
    sender.write();
    std::string bytes(1 << 16, '\0');
    bytes.resize(std::max<ssize_t>(0, ::read(taps_[side].get(), bytes.data(), bytes.size())));
    if (!bytes.empty()) change(bytes);
    overheard += bytes;
    EXPECT_EQ(::write(taps_[1 - side].get(), bytes.data(), bytes.size()), std::ssize(bytes));
  }

  std::array<Descriptor, 2> taps_;
  SecretFor secret_for_ = [](uint64_t) { return kSecret; };

 public:
  Link dialer;
  Link acceptor;
  std::vector<Frame> frames;
  std::string overheard;
};

TEST(Secret, MatchesOpenSslsSipHash) {
  // printf MESSAGE | openssl mac -macopt hexkey:000102030405060708090a0b0c0d0e0f SIPHASH
  EXPECT_EQ(keyed_hash(kSecret, ""), (Secret{0xe6a825ba047f81a3, 0x930255c71472f66d}));
  EXPECT_EQ(keyed_hash(kSecret, "more than one word"), (Secret{0x840b45a94bff51fb, 0x190b152536612a8b}));
}

TEST(Link, ProvesTheSecretWithoutSendingIt) {
  Tapped pair(kSecret);
  pair.dialer.queue({9, "hello"});
  pair.run([](std::string&) {});
  ASSERT_EQ(pair.frames.size(), 1U);
  EXPECT_EQ(pair.frames[0].tag, 9);
  EXPECT_EQ(pair.frames[0].payload, "hello");
  EXPECT_EQ(pair.acceptor.identity(), 7U);
  for (const uint64_t half : kSecret) EXPECT_EQ(pair.overheard.find(bytes_of(half)), std::string::npos);
}

TEST(Link, RefusesAWrongSecretAReplayAndEveryChangedBit) {
  Tapped wrong({1, 2});
  wrong.dialer.queue({9, "private"});
  wrong.run([](std::string&) {});
  EXPECT_FALSE(wrong.acceptor.proved());
  EXPECT_EQ(wrong.overheard.find("private"), std::string::npos);

  std::string hello;
  Tapped(kSecret).run([&](std::string& bytes) { hello = bytes; });
  ASSERT_FALSE(hello.empty());
  Tapped replayed({1, 2});
  replayed.run([&](std::string& bytes) { bytes = hello; });
  EXPECT_FALSE(replayed.acceptor.proved());

  for (size_t bit = 0; bit < hello.size() * 8; ++bit) {
    Tapped pair(kSecret);
    pair.run([&](std::string& bytes) { bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ 1 << bit % 8); });
    EXPECT_FALSE(pair.acceptor.proved() || pair.acceptor.failure().empty()) << bit;
  }
}

TEST(Link, MakesNoMoreOfGarbageThanItHolds) {
  std::mt19937 random(1);
  int failed = 0;
  for (int round = 0; round < 500; ++round) {
    Tapped pair(kSecret);
    pair.dialer.queue({});
    const std::string garbage = noise(random, 200);
    pair.run([&](std::string& bytes) { bytes = pair.acceptor.proved() ? garbage : bytes; });
    size_t framed = 0;
    for (const Frame& frame : pair.frames) framed += 8 + frame.payload.size();
    EXPECT_LE(framed, garbage.size());
    failed += pair.acceptor.failure().empty() ? 0 : 1;
  }
  EXPECT_GT(failed, 100);
}

TEST(Reader, ReadsWhatWasWrittenAndNothingCutShort) {
  std::mt19937 random(2);
  for (int round = 0; round < 200; ++round) {
    const std::string text = noise(random, 40);
    const std::string bytes = Writer().value(round).text(text).take();
    Reader whole(bytes);
    EXPECT_EQ(whole.value<int>(), round);
    EXPECT_EQ(whole.text(), text);
    Reader cut(std::string_view(bytes).substr(0, random() % bytes.size()));
    EXPECT_THROW((cut.value<int>(), cut.text()), Error);
  }
}

TEST(PmiWire, SurvivesAnyBytes) {
  EXPECT_EQ(pmi::field("cmd=get_result  rc=0 value=a=b\n", "value"), "a=b");
  EXPECT_EQ(pmi::field("cmd=x values=1 value", "value"), "");
  std::mt19937 random(3);
  for (int round = 0; round < 1000; ++round) {
    const std::string bytes = noise(random, 60);
    EXPECT_EQ(pmi::decode(pmi::field(noise(random, 30) + " value=" + pmi::encode(bytes) + " ", "value")),
              bytes);
    EXPECT_LE(pmi::decode(bytes).size(), bytes.size() / 2);
  }
}

std::string join_alone(const UniqueId& id) {
  Options options;
  options.id = id;
  return open_unique_id(options)->allgather("mine");
}

TEST(UniqueId, ServesItsJobAmidStrangersAndGarbage) {
  const UniqueId id = make_unique_id(kLoopback);
  const auto other = Reader(bytes_of(make_unique_id(kLoopback))).value<rendezvous::Ticket>();
  std::mt19937 random(4);
  std::vector<Descriptor> strangers;
  Reactor other_job;
  const LinkId link = other_job.dial(other.address, other.serial, other.secret);
  for (int round = 0; round < 200; ++round) {
    Descriptor socket = start_connection(other.address);
    pollfd connected{socket.get(), POLLOUT, 0};
    ASSERT_EQ(::poll(&connected, 1, 10'000), 1);
    const std::string garbage = noise(random, 100);
    ::send(socket.get(), garbage.data(), garbage.size(), MSG_NOSIGNAL);
    if (round % 2 == 0) strangers.push_back(std::move(socket));
    other_job.send(link, {static_cast<uint16_t>(random() % 5), noise(random, 20)});
    other_job.poll(0ms);
  }
  EXPECT_EQ(join_alone(id), "mine");
}

// A job that spans hosts has two exchanges.
TEST(UniqueId, NamesThePeThatGoesBetweenTwoExchanges) {
  Options options;
  options.id = make_unique_id(kLoopback);
  options.size = 2;
  options.timeout = 20s;
  const auto stays = open_unique_id(options);
  options.rank = 1;
  auto goes = std::async(std::launch::async, [&] { return open_unique_id(options)->allgather("b"); });
  EXPECT_EQ(stays->allgather("a"), "ab");
  EXPECT_EQ(goes.get(), "ab");
  try {
    stays->allgather("a");
    FAIL() << "no exception";
  } catch (const Error& error) {
    EXPECT_TRUE(std::string_view(error.what()).starts_with("PE 1 has died")) << error.what();
  }
}

TEST(UniqueId, RefusesAnIdThatIsNoneOrHasAnotherSecret) {
  EXPECT_THROW(join_alone({}), Error);
  UniqueId id = make_unique_id(kLoopback);
  id[offsetof(rendezvous::Ticket, secret)] ^= 1;
  EXPECT_THROW(join_alone(id), Error);
}

TEST(UniqueId, UnusedOnesShareASocket) {
  const auto ticket = [] { return Reader(bytes_of(make_unique_id(kLoopback))).value<rendezvous::Ticket>(); };
  const rendezvous::Ticket first = ticket();
  for (int i = 0; i < 2000; ++i) {
    const rendezvous::Ticket next = ticket();
    ASSERT_EQ(next.address.text(), first.address.text());
    ASSERT_NE(next.secret, first.secret);
  }
}

TEST(Address, AUnixSocketOfAnotherUserIsNotTrusted) {
  constexpr uid_t kNobody = 65534;
  const Listener listener = listen_locally();
  const pid_t child = ::fork();
  if (child == 0)
    ::_exit(::geteuid() != kNobody && ::setuid(kNobody) == 0 && start_connection(listener.address) ? 0 : 1);
  int status = 1;
  ::waitpid(child, &status, 0);
  if (status != 0) GTEST_SKIP() << "only root can become another user";
  const Descriptor own = start_connection(listener.address);
  const Descriptor stranger = accept_connection(listener.socket.get());
  EXPECT_FALSE(trusted_user(stranger.get()));
  EXPECT_TRUE(trusted_user(accept_connection(listener.socket.get()).get()));
}

TEST(Address, ReadsSettingsAsPeopleTypeThem) {
  EXPECT_TRUE(interface_matches(" ib, eth ", "eth0"));
  EXPECT_FALSE(interface_matches("=eth", "eth0"));
  EXPECT_FALSE(interface_matches("^docker,lo", "lo"));
  EXPECT_TRUE(interface_matches("^=eth1", "eth10"));
  EXPECT_EQ(interface_address({"lo", " af_inet", "", ""}).text(), "127.0.0.1:0");
  EXPECT_EQ(parse_address(" 127.0.0.1:4000 ").text(), "127.0.0.1:4000");
  EXPECT_EQ(parse_address("[::1]:80").text(), "[::1]:80");
  for (const char* bad : {"127.0.0.1", "127.0.0.1:", "127.0.0.1:70000", "127.0.0.1:8x", ":80"}) {
    EXPECT_THROW((void)parse_address(bad), Error) << bad;
  }
  EXPECT_THROW((void)interface_address({"=nosuch0", "", "", ""}), Error);
  EXPECT_THROW((void)interface_address({"", "AF_UNIX", "", ""}), Error);
}

TEST(Address, TheLikeliestInterfaceIsChosenInAnyOrder) {
  const auto at = [](const char* host) { return parse_address(std::string(host) + ":0"); };
  std::vector<Interface> best_first{{"bond0", at("10.0.0.1")},      {"ib1", at("10.0.1.1")},
                                    {"eno1", at("10.0.2.1")},       {"eno2", at("[fd00::1]")},
                                    {"docker0", at("172.17.0.1")},  {"usb0", at("169.254.3.1")},
                                    {"ib0", at("10.0.3.1"), false}, {"lo", at("127.0.0.1"), true, true}};
  std::mt19937 random(1);
  const auto chosen = [&](const char* preferred, const char* required = "") {
    std::vector<Interface> shuffled = best_first;
    std::ranges::shuffle(shuffled, random);
    return choose_address(shuffled, {required, "", "", "", preferred}).text();
  };
  EXPECT_EQ(chosen("=nosuch0"), "10.0.1.1:0");
  EXPECT_EQ(chosen("^ib,bond"), "10.0.2.1:0");
  EXPECT_EQ(chosen("bond", "usb"), "169.254.3.1:0");
  for (; !best_first.empty(); best_first.erase(best_first.begin()))
    EXPECT_EQ(chosen("bond"), best_first[0].address.text());
}

TEST(Log, AFileThatCannotBeOpenedOrWrittenIsWarnedOfAndNoLineIsLost) {
  log::set_level(log::Level::info);
  for (const auto& [path, cause] :
       {std::pair{"/dev/full", "No space left"}, {"/dev/null/log", "Not a directory"}}) {
    testing::internal::CaptureStderr();
    log::set_file(path);
    log::info("a detail");
    const std::string said = testing::internal::GetCapturedStderr();
    EXPECT_TRUE(said.find(cause) != said.npos && said.ends_with("a detail\n")) << said;
  }
  log::set_level(log::Level::warning);
}

TEST(Log, NamesRunsOfPes) {
  EXPECT_EQ(log::name_pes(std::vector{3}), "PE 3");
  EXPECT_EQ(log::name_pes(std::vector{0, 1, 2, 5, 7, 8}), "PEs 0-2, 5, 7, 8");
}

}  // namespace
}  // namespace heddle::bootstrap
