// What every plan of a norm and every choice of gateways must hold to.
#include <gtest/gtest.h>

#include <heddle/abi/norm_rows.hpp>
#include <random>
#include <set>
#include <tuple>

#include "host/fused/expert_layout.hpp"
#include "host/fused/norm_plan.hpp"
#include "host/kernels/fused/norm_kernels.hpp"

namespace heddle::host {
namespace {

using abi::Algorithm;

TEST(NormPlan, CoversEveryRowWithinTheCallsShare) {
  std::mt19937_64 random(1);
  const auto up_to = [&](int bits) {
    return static_cast<uint32_t>(random() % (uint64_t{1} << random() % (bits + 1)));
  };
  std::set<std::tuple<Algorithm, bool, bool>> seen;
  for (int round = 0; round < 100'000; ++round) {
    const auto tokens = static_cast<int>(1 + up_to(13));
    const auto hidden = static_cast<int>(1 + up_to(14));
    Circumstances c{};
    c.first_rows = abi::kLeastRows + up_to(10);
    c.stream_rows = abi::kLeastRows + up_to(8);
    c.most_blocks = 1 + up_to(7);
    c.most_threads = runtime::kStreamThreads * (1 + up_to(8));
    c.message = {abi::Kind::reduce, abi::Scope::stream, uint64_t{2} * tokens * hidden, 1 + up_to(3),
                 c.first_rows + (c.most_blocks - 1) * (c.stream_rows - 1)};
    for (uint32_t* limit : {&c.tuning.mailbox[3], &c.tuning.one_shot[3], &c.tuning.two_shot[3]})
      *limit = up_to(26);
    c.lines_serve = random() % 4 != 0;
    c.scratch_bytes = uint64_t{c.most_blocks} * up_to(12) * abi::kCellBytes;
    const NormPlan plan = norm_plan_for(c, tokens, hidden, true);
    SCOPED_TRACE(round);
    if (plan.blocks == 0) {
      ASSERT_TRUE(!c.lines_serve && c.scratch_bytes < uint64_t{2} * hidden);
      continue;
    }
    seen.emplace(plan.algorithm, plan.is_short, plan.batch_rows > 1);
    ASSERT_LE(plan.blocks, c.most_blocks);
    ASSERT_LE(plan.blocks * plan.threads, c.most_threads);
    ASSERT_EQ(plan.threads % 32, 0);
    ASSERT_EQ(plan.blocks % plan.blocks_in_row, 0);
    ASSERT_LE(plan.blocks_in_row, 32);
    ASSERT_GE(plan.blocks_in_row * plan.runs_in_block * kNormRun, hidden);
    ASSERT_LT((plan.blocks_in_row - 1) * plan.runs_in_block * kNormRun, hidden);
    ASSERT_TRUE(plan.batch_rows == 1 || (plan.batch_rows > 1 && plan.blocks_in_row == 1));
    ASSERT_TRUE(plan.blocks_in_row == 1 || static_cast<int>(plan.blocks) == tokens * plan.blocks_in_row);
    if (plan.algorithm == Algorithm::through_scratch) {
      ASSERT_LE(2 * plan.batch_rows * hidden, plan.scratch_bytes);
      ASSERT_LE(uint64_t{plan.blocks} * plan.scratch_bytes, c.scratch_bytes);
      ASSERT_GE(plan.threads / 32 * kHeldRuns, plan.runs_in_block);
      ASSERT_TRUE(!plan.is_short || (hidden % 8 == 0 && c.message.members > 1));
    } else if (plan.is_short) {
      const int runs = plan.batch_rows * plan.runs_in_block;
      ASSERT_EQ(plan.blocks, ((tokens - 1) / plan.batch_rows + 1) * plan.blocks_in_row);
      ASSERT_LE(runs, abi::kMostRowParts);
      ASSERT_LE(2 * runs * kNormRun,
                round_bytes(plan.algorithm, std::min(c.first_rows, c.stream_rows), c.message.members));
      ASSERT_TRUE(hidden % 2 == 0 && (plan.algorithm == Algorithm::one_shot || c.message.members > 2));
    }
  }
  EXPECT_EQ(seen.size(), 9);  // one shot is always short, and two shots take several rows only if they are
}

TEST(Domains, EachSenderHasOneMirrorOfItsOwnInEveryOtherDomain) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::vector<int> labels(1 + random() % 20);
    const unsigned kinds = 1 + random() % 6;
    for (int& label : labels) label = static_cast<int>(random() % kinds * 3);
    const Domains domains(labels);
    std::set<std::pair<int, int>> mirrors;
    std::set<std::pair<int, int>> senders_and_domains;
    for (int sender = 0; sender < domains.members(); ++sender) {
      for (int receiver = 0; receiver < domains.members(); ++receiver) {
        ASSERT_EQ(domains.together(sender, receiver), labels[sender] == labels[receiver]);
        if (domains.together(sender, receiver)) continue;
        const auto [member, mirror] = domains.gateway(sender, receiver);
        ASSERT_TRUE(labels[member] == labels[receiver] && mirror >= 0 && mirror < domains.mirrors());
        ASSERT_EQ(mirrors.emplace(member, mirror).second,
                  senders_and_domains.emplace(sender, labels[receiver]).second);
      }
    }
  }
}

}  // namespace
}  // namespace heddle::host
