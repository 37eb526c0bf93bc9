#include "runtime/settings/settings.hpp"

#include <gtest/gtest.h>

#include <fstream>
#include <random>
#include <sstream>

#include "base/error.hpp"
#include "base/quantities.hpp"

namespace heddle::runtime {
namespace {

constexpr uint64_t kGiB = uint64_t{1} << 30;

std::string refusal(const Configuration& environment) {
  try {
    read_settings(environment);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(Settings, ThoseThatAreNotValidCountAsUnsetAndTheFirstIsNamed) {
  const ParsedSettings parsed = parse_settings({{"HEDDLE_ROUTE", "pigeon"},
                                                {"HEDDLE_DOMAINS", "3,x"},
                                                {"HEDDLE_MAP_PEERS", "maybe"},
                                                {"NVSHMEM_DISABLE_P2P", "1"},
                                                {"HEDDLE_TIMEOUT", "7"}});
  EXPECT_TRUE(parsed.refusal.starts_with("HEDDLE_ROUTE=\"pigeon\" is not valid")) << parsed.refusal;
  EXPECT_EQ(parsed.settings.route, RouteChoice::automatic);
  EXPECT_TRUE(parsed.settings.domains.empty());
  EXPECT_FALSE(parsed.settings.map_peers);
  EXPECT_EQ(parsed.settings.timeout, 7);
}

TEST(Settings, EveryDefaultIsValid) {
  for (const SettingHelp& setting : describe_settings(read_settings({})))
    EXPECT_EQ(refusal({{setting.name, setting.default_value}}), "");
}

TEST(Settings, ValuesReachTheirFields) {
  const Settings settings = read_settings({{"HEDDLE_ROUTE", " Bulk"},
                                           {"HEDDLE_DOMAINS", "3, 1"},
                                           {"HEDDLE_MAILBOX_LIMIT", "1k"},
                                           {"HEDDLE_TWO_SHOT_LIMIT", "0,2K, 1M"},
                                           {"HEDDLE_TIMEOUT", "1.5s"},
                                           {"HEDDLE_FLAG_BITS", ""}});
  EXPECT_EQ(settings.route, RouteChoice::bulk);
  EXPECT_EQ(settings.domains, (std::vector{3, 1}));
  EXPECT_EQ(settings.mailbox_limit, (ScopeSizes{1024, 1024, 1024, 1024}));
  EXPECT_EQ(settings.tuning().two_shot[2], 1U << 20);
  EXPECT_EQ(settings.timeout, 1.5);
  EXPECT_EQ(settings.flag_bits, 16U) << "an empty variable is an unset one";
}

TEST(Settings, ForcingAnAlgorithmClosesTheOthers) {
  const abi::Tuning two_shot = read_settings({{"HEDDLE_ALGORITHM", "two-shot"}}).tuning();
  EXPECT_EQ(two_shot.one_shot[0], 0U);
  EXPECT_EQ(two_shot.two_shot[0], kGiB);
  const abi::Tuning direct = read_settings({{"HEDDLE_ALGORITHM", "direct"}}).tuning();
  EXPECT_EQ(direct.mailbox[2] + direct.one_shot[2] + direct.two_shot[2], 0U);
}

TEST(Settings, ARefusalNamesTheVariableItsTextAndWhatItTakes) {
  EXPECT_EQ(refusal({{"HEDDLE_FLAG_BITS", "2"}}),
            "HEDDLE_FLAG_BITS=\"2\" is not valid. It takes a number from 3 to 16.");
  EXPECT_EQ(refusal({{"NVSHMEM_CUMEM_GRANULARITY", "big"}}),
            "NVSHMEM_CUMEM_GRANULARITY=\"big\" is not valid. It takes a size from 1 to 4T.");
  for (const auto& [name, text] : Configuration::Variables{{"HEDDLE_ROUTE", "nvlink"},
                                                           {"HEDDLE_DOMAINS", "2,,2"},
                                                           {"HEDDLE_HEAP_STEP", "0"},
                                                           {"HEDDLE_ONE_SHOT_LIMIT", "1,2"},
                                                           {"HEDDLE_ONE_SHOT_LIMIT", "1,024,000"},
                                                           {"HEDDLE_TIMEOUT", "on"},
                                                           {"HEDDLE_MAX_BLOCKS", "257"}}) {
    EXPECT_TRUE(refusal({{name, text}}).starts_with(name)) << name;
  }
}

TEST(Settings, NvshmemVariablesAreHonouredOrTolerated) {
  const Configuration environment{{"NVSHMEM_DISABLE_P2P", "1"},         {"NVSHMEM_DISABLE_NVLS", "enabled"},
                                  {"NVSHMEM_DISABLE_MNNVL", "FALSE"},   {"NVSHMEM_MAX_MEMORY_PER_GPU", "2g"},
                                  {"NVSHMEM_REMOTE_TRANSPORT", "None"}, {"NVSHMEM_DEBUG", "INFO"},
                                  {"NVSHMEM_BOOTSTRAP", "plugin"},      {"NVSHMEM_MAX_TEAMS", "7"},
                                  {"NVSHMEM_IB_ENABLE_IBGDA", "1"},     {"NVSHMEM_SYMMETRIC_SIZE", "1M"}};
  const Settings settings = read_settings(environment);
  EXPECT_FALSE(settings.map_peers || settings.multicast || settings.network);
  EXPECT_TRUE(settings.fabric_handles);
  EXPECT_EQ(settings.heap_limit, 2 * kGiB);
  EXPECT_EQ(settings.log_level, log::Level::info);
  EXPECT_TRUE(remarks_on_settings(environment).empty());
  EXPECT_TRUE(read_settings({{"NVSHMEM_DISABLE_P2P", "1"}, {"HEDDLE_MAP_PEERS", "on"}}).map_peers);
}

TEST(Settings, AMisspeltNameIsPointedOut) {
  EXPECT_EQ(
      remarks_on_settings({{"HEDDLE_TIMOUT", "1"}, {"HEDDLE_ROUTE", "peer"}, {"HEDDLE_EMULATE", "pcie"}}),
      std::vector<std::string>{
          "HEDDLE_TIMOUT is not a setting and is ignored. Did you mean HEDDLE_TIMEOUT?"});
  EXPECT_EQ(remarks_on_settings({{"HEDDLE_route", "peer"}}).size(), 1U);
}

TEST(Settings, SizesThatLookLikeOneNumberWithSeparatorsArePointedOut) {
  EXPECT_EQ(
      remarks_on_settings({{"HEDDLE_ONE_SHOT_LIMIT", " 16,777,216"}}),
      std::vector<std::string>{"HEDDLE_ONE_SHOT_LIMIT=16,777,216 is read as 3 sizes, for thread, warp and so "
                               "on. For one size, leave the commas out."});
  EXPECT_EQ(remarks_on_settings({{"HEDDLE_MAILBOX_LIMIT", "4,194,304"}}).size(), 1U);
  for (const char* plain : {"64,128,256", "1,2,3", "16, 777, 216", "100,1K,300", "1000,100,100", "777"})
    EXPECT_TRUE(remarks_on_settings({{"HEDDLE_ONE_SHOT_LIMIT", plain}}).empty()) << plain;
}

TEST(Settings, AnyTextIsRefusedOrReadsBackAsShown) {
  const std::vector<std::string> pieces = {
      "0", "1",  "3",    "16",   "999999999999", ".",    ",",  " ",  "k",  "GiB", "ms",
      "-", "0x", "auto", "info", "one_shot",     "peer", "on", "{}", "%s", "\xff"};
  const auto names = describe_settings(read_settings({}));
  std::mt19937 random(1);
  int accepted = 0;
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    const size_t which = random() % names.size();
    const std::string& name = names[which].name;
    std::string text;
    for (unsigned length = 1 + random() % 4; length > 0; --length) text += pieces[random() % pieces.size()];
    if (const std::string why = refusal({{name, text}}); !why.empty()) {
      ASSERT_TRUE(why.starts_with(name)) << why;
      ++refused;
      continue;
    }
    const std::string shown = describe_settings(read_settings({{name, text}}))[which].value;
    ASSERT_EQ(describe_settings(read_settings({{name, shown}}))[which].value, shown) << name << "=" << text;
    ++accepted;
  }
  EXPECT_GT(accepted, 500);
  EXPECT_GT(refused, 500);
}

TEST(Settings, ThePageIsInStepWithTheTable) {
  const char* path = std::getenv("HEDDLE_TEST_SETTINGS_PAGE");
  if (path == nullptr) GTEST_SKIP() << "HEDDLE_TEST_SETTINGS_PAGE does not name docs/settings.md";
  std::ostringstream page;
  page << std::ifstream(path).rdbuf();
  EXPECT_TRUE(page.str().ends_with(settings_markdown())) << path << " must end with:\n"
                                                         << settings_markdown();
}

TEST(Settings, LimitsWithoutAStreamsGiveItTheBlocksAndNoPull) {
  const auto tuning = [](const Configuration& environment) {
    return parse_settings(environment).settings.tuning();
  };
  const abi::Tuning three = tuning({{"HEDDLE_TWO_SHOT_LIMIT", "1,2,3"}});
  EXPECT_EQ(std::tuple(three.two_shot[2], three.two_shot[3], three.pull), std::tuple(3U, 3U, 0U));
  const abi::Tuning four = tuning({{"HEDDLE_TWO_SHOT_LIMIT", "1,2,3, 4"}, {"HEDDLE_PULL_LIMIT", "1 KiB"}});
  EXPECT_EQ(std::tuple(four.two_shot[2], four.two_shot[3], four.pull), std::tuple(3U, 4U, 1024U));
  EXPECT_EQ(tuning({}).pull, 2U << 20);
}

TEST(Settings, APairTakesOneShotForLongerUnlessItsLimitsAreSet) {
  const auto one_shot = [](int members, const Configuration& environment) {
    return parse_settings(environment).settings.stream_tuning(members).one_shot[3];
  };
  EXPECT_EQ(one_shot(2, {}), 512U << 10);
  EXPECT_EQ(one_shot(3, {}), 128U << 10);
  EXPECT_EQ(one_shot(2, {{"HEDDLE_ONE_SHOT_LIMIT", "1,2,3"}}), 3U);
  EXPECT_EQ(one_shot(2, {{"HEDDLE_ONE_SHOT_LIMIT", "1,2,3"}, {"HEDDLE_PAIR_LIMIT", "1k"}}), 4096U);
  EXPECT_EQ(one_shot(2, {{"HEDDLE_PAIR_LIMIT", "1G"}}), UINT32_MAX);
  EXPECT_EQ(one_shot(2, {{"HEDDLE_ALGORITHM", "direct"}}), 0U);
}

}  // namespace
}  // namespace heddle::runtime
