// The proxies' meetings, with the messages delivered in a random order.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <numeric>
#include <random>

#include "runtime/teams/domain_tables.hpp"

namespace heddle::runtime::network {
namespace {

constexpr uint64_t kStamp = 5;
constexpr uint64_t kOffset = 4096;

/// The proxies of one team, in which rank r is PE r.
struct Proxies {
  explicit Proxies(const std::vector<int>& labels)
      : meetings(labels.size()), sent(labels.size()), flags(labels.size()) {
    std::vector<int> pes(labels.size());
    std::iota(pes.begin(), pes.end(), 0);
    for (const int pe : pes) {
      const abi::DomainTables tables = tabulate_domains(pes, labels, pe, kStamp);
      const abi::Grouping& grouping = tables.domains;
      memberships.push_back(meetings[pe].join(kStamp, meeting_part_of(tables)));
      const int16_t* const first = grouping.pes + grouping.starts[grouping.own_group];
      keepers.emplace_back(first, first + tables.smallest);
      own_keeper.push_back(first[grouping.own_place % tables.smallest]);
      domains = grouping.groups;
    }
  }

  void arrive(int pe, uint64_t flag) {
    sent[pe] += own_keeper[pe] != pe ? 1 : 0;
    in_flight.emplace_back(own_keeper[pe], Message{.offset = kOffset, .value = flag, .expected = kStamp});
  }

  void deliver(size_t most, std::mt19937& random) {
    for (; most != 0 && !in_flight.empty(); --most) {
      std::swap(in_flight[random() % in_flight.size()], in_flight.back());
      const int pe = in_flight.back().first;
      meetings[pe].hear(in_flight.back().second);
      in_flight.pop_back();
      meetings[pe].advance(
          {[&](int to, const Message& step) {
             ++sent[pe];
             in_flight.emplace_back(to, step);
           },
           [&](uint64_t offset, uint64_t flag) { flags[pe] = offset == kOffset ? flag : 0; }});
    }
  }

  /// The members whose kernels would now leave the meeting.
  [[nodiscard]] size_t passing(uint64_t flag) const {
    return std::ranges::count_if(keepers, [&](const std::vector<int>& polled) {
      return std::ranges::all_of(polled, [&](int keeper) { return flags[keeper] == flag; });
    });
  }

  std::deque<Meetings> meetings;
  std::vector<Meetings::Membership> memberships;
  std::vector<std::vector<int>> keepers;
  std::vector<int> own_keeper;
  unsigned domains = 0;
  std::vector<std::pair<int, Message>> in_flight;
  std::vector<int> sent;
  std::vector<uint64_t> flags;
};

TEST(Meetings, NobodyPassesUntilAllHaveArrivedAndThenAllDo) {
  std::mt19937 random(1);
  for (int turn = 0; turn < 300; ++turn) {
    std::vector<int> labels(2 + random() % 40);
    const unsigned most_domains = 1 + random() % labels.size();
    for (int& label : labels) label = static_cast<int>(random() % most_domains);
    SCOPED_TRACE(testing::PrintToString(labels));
    Proxies proxies(labels);
    std::vector<int> order(labels.size());
    std::iota(order.begin(), order.end(), 0);
    // A flag may come again, once its bits have wrapped.
    for (const uint64_t flag : {1, 2, 1}) {
      std::shuffle(order.begin(), order.end(), random);
      for (const int pe : order) {
        proxies.deliver(pe == order.back() ? SIZE_MAX : random() % 4, random);
        ASSERT_EQ(proxies.passing(flag), 0);
        proxies.arrive(pe, flag);
      }
      proxies.deliver(SIZE_MAX, random);
      ASSERT_EQ(proxies.passing(flag), labels.size());
    }
    EXPECT_LE(std::ranges::max(proxies.sent), 3 * std::max<int>(std::bit_width(proxies.domains - 1), 1));
  }
}

TEST(Meetings, EachOf1024PesIn128DomainsSendsSevenMessages) {
  std::mt19937 random(1);
  std::vector<int> labels(1024);
  for (int pe = 0; pe < 1024; ++pe) labels[pe] = pe / 8;
  Proxies proxies(labels);
  for (int pe = 0; pe < 1024; ++pe) proxies.arrive(pe, 1);
  proxies.deliver(SIZE_MAX, random);
  EXPECT_EQ(proxies.passing(1), 1024);
  EXPECT_EQ(proxies.sent, std::vector<int>(1024, 7));
}

TEST(Meetings, MembersInDifferentCallsDoNotMeet) {
  std::mt19937 random(1);
  Proxies proxies({0, 0, 0, 1, 1});
  for (int pe = 0; pe < 5; ++pe) proxies.arrive(pe, pe == 2 ? 2 : 1);
  proxies.deliver(SIZE_MAX, random);
  EXPECT_EQ(proxies.passing(1) + proxies.passing(2), 0);
}

TEST(Meetings, NothingIsWrittenToATeamThatIsGone) {
  std::mt19937 random(1);
  Proxies proxies({0, 1});
  proxies.arrive(0, 1);
  proxies.deliver(SIZE_MAX, random);
  proxies.memberships[0].reset();
  proxies.arrive(1, 1);
  proxies.deliver(SIZE_MAX, random);
  EXPECT_EQ(proxies.flags, (std::vector<uint64_t>{0, 1}));
}

}  // namespace
}  // namespace heddle::runtime::network
