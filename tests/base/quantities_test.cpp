#include "base/quantities.hpp"

#include <gtest/gtest.h>

namespace heddle {
namespace {

constexpr uint64_t kGiB = uint64_t{1} << 30;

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

}  // namespace
}  // namespace heddle
