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

std::string refusal(const Environment& environment) {
  try {
    read_settings(environment);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(Quantities, SizesReadAsPeopleTypeThem) {
  for (const char* text :
       {"1G", "1g", "1GB", "1GiB", "1Gi", " 1 gib\t", "1024M", "1.0G", "1073741824", "1073741824B"}) {
    EXPECT_EQ(parse_size(text), kGiB) << text;
  }
  EXPECT_EQ(parse_size("1.5g"), kGiB + kGiB / 2);
  EXPECT_EQ(parse_size(".5K"), 512U);
  EXPECT_EQ(parse_size("0.1k"), 103U) << "rounds up";
  EXPECT_EQ(parse_size("18446744073709551615"), UINT64_MAX);
  for (const char* text : {"", "G", ".", "-1", "1X", "1GG", "1,5G", "1.2.3", "1e9", "1 2",
                           "18446744073709551616", "16777216T"}) {
    EXPECT_EQ(parse_size(text), std::nullopt) << text;
  }
}

TEST(Quantities, TimesCountsAndSwitches) {
  EXPECT_EQ(parse_seconds("2.5"), 2.5);
  EXPECT_EQ(parse_seconds("500 ms"), 0.5);
  EXPECT_EQ(parse_seconds("2min"), 120);
  EXPECT_EQ(parse_seconds("nan"), std::nullopt);
  EXPECT_EQ(parse_count("010"), 10U);
  EXPECT_EQ(parse_count("0xFFFF"), 65535U);
  EXPECT_EQ(parse_count("-1"), std::nullopt);
  EXPECT_EQ(parse_switch(" ON "), true);
  EXPECT_EQ(parse_switch("off"), false);
  EXPECT_EQ(parse_switch("maybe"), std::nullopt);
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
  EXPECT_EQ(settings.mailbox_limit, (ScopeSizes{1024, 1024, 1024}));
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
  for (const auto& [name, text] : Environment{{"HEDDLE_ROUTE", "nvlink"},
                                              {"HEDDLE_DOMAINS", "2,,2"},
                                              {"HEDDLE_HEAP_STEP", "0"},
                                              {"HEDDLE_ONE_SHOT_LIMIT", "1,2"},
                                              {"HEDDLE_TIMEOUT", "on"},
                                              {"HEDDLE_MAX_BLOCKS", "257"}}) {
    EXPECT_TRUE(refusal({{name, text}}).starts_with(name)) << name;
  }
}

TEST(Settings, NvshmemVariablesAreHonouredOrTolerated) {
  const Environment environment{{"NVSHMEM_DISABLE_P2P", "1"},         {"NVSHMEM_DISABLE_NVLS", "enabled"},
                                {"NVSHMEM_DISABLE_MNNVL", "FALSE"},   {"NVSHMEM_MAX_MEMORY_PER_GPU", "2g"},
                                {"NVSHMEM_REMOTE_TRANSPORT", "None"}, {"NVSHMEM_DEBUG", "INFO"},
                                {"NVSHMEM_BOOTSTRAP", "plugin"},      {"NVSHMEM_MAX_TEAMS", "7"},
                                {"NVSHMEM_IB_ENABLE_IBGDA", "1"},     {"NVSHMEM_SYMMETRIC_SIZE", "1M"}};
  const Settings settings = read_settings(environment);
  EXPECT_FALSE(settings.map_peers || settings.multicast || settings.network);
  EXPECT_TRUE(settings.fabric_handles);
  EXPECT_EQ(settings.heap_limit, 2 * kGiB);
  EXPECT_EQ(settings.log_level, log::Level::info);
  EXPECT_TRUE(misspelt_settings(environment).empty());
  EXPECT_TRUE(read_settings({{"NVSHMEM_DISABLE_P2P", "1"}, {"HEDDLE_MAP_PEERS", "on"}}).map_peers);
}

TEST(Settings, AMisspeltNameIsPointedOut) {
  EXPECT_EQ(misspelt_settings({{"HEDDLE_TIMOUT", "1"}, {"HEDDLE_ROUTE", "peer"}, {"HEDDLE_EMULATE", "pcie"}}),
            std::vector<std::string>{
                "HEDDLE_TIMOUT is not a setting and is ignored. Did you mean HEDDLE_TIMEOUT?"});
  EXPECT_EQ(misspelt_settings({{"HEDDLE_route", "peer"}}).size(), 1U);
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

}  // namespace
}  // namespace heddle::runtime
