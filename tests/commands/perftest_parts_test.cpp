// The parts of heddle-perftest that need no job.
#include <cuda_fp16.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "perftest/cuda_objects.hpp"
#include "perftest/data.hpp"
#include "perftest/options.hpp"
#include "perftest/results/comparison.hpp"
#include "perftest/results/report.hpp"
#include "perftest/results/statistics.hpp"
#include "perftest/results/tuning.hpp"

namespace heddle::perftest {
namespace {

Options parse(std::vector<const char*> words) {
  words.insert(words.begin(), "heddle-perftest");
  return parse_options(static_cast<int>(words.size()), words.data());
}

std::string refusal(const std::vector<const char*>& words) {
  try {
    parse(words);
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "accepted";
}

TEST(PerftestOptions, SizesAndNamesWorkAsPeopleTypeThem) {
  const Options options = parse({"-c", "All-Reduce, sync,reduce", "-d", "BF16", "-b", "0.5k", "-e", "2 KiB"});
  std::vector<size_t> counts(options.cases.size());
  std::ranges::transform(options.cases, counts.begin(), &Case::count);
  EXPECT_EQ(counts, (std::vector<size_t>{256, 512, 1024, 0}));
  EXPECT_EQ(options.cases[0].type, abi::Type::bf16);
  EXPECT_EQ(options.cases[3].operation, Operation::sync);
  EXPECT_EQ(parse({"-n", "010"}).iterations, 10);
  EXPECT_EQ(sizes_between(0, 5, 1.5), (std::vector<uint64_t>{0, 1, 2, 3, 5}));
}

TEST(PerftestOptions, BadInputIsNamed) {
  const std::vector<std::pair<std::vector<const char*>, std::string>> cases{
      {{"-c", "gather"}, "not 'gather'"},
      {{"-d", "-"}, "--datatype takes"},
      {{"-b", "8Q"}, "not '8Q'"},
      {{"-e", "65G"}, "up to 64G"},
      {{"-b", "2M", "-e", "1M"}, "above --maxbytes"},
      {{"-f", "1"}, "--stepfactor"},
      {{"-f", "nan"}, "--stepfactor"},
      {{"-t", "1025"}, "--threads"},
      {{"-c", "reduce", "-o", "xor"}, "take integers"},
      {{"-n", "1e3"}, "--iterations takes a whole number in digits, from 1 to 1000000, not '1e3'"},
      {{"--csv", "--json"}, "same place"},
      {{"--csv", "a", "--json", "./b/../a"}, "same place"},
      {{"--tune", "--validate"}, "excludes"}};
  for (const auto& [words, message] : cases) {
    EXPECT_NE(refusal(words).find(message), std::string::npos) << refusal(words);
  }
}

TEST(PerftestReport, PercentilesAreByNearestRank) {
  std::vector<double> samples(200);
  std::iota(samples.rbegin(), samples.rend(), 1);
  const Times times = summarise(samples);
  EXPECT_EQ(times.mean, 100.5);
  EXPECT_EQ(times.median, 100);
  EXPECT_EQ(times.p99, 198);
}

TEST(PerftestReport, BandwidthsAreRightAndTheDeviceStaysText) {
  const Machine machine{"=A \"B\", C", false, 4};
  const Case row{Operation::reduce, Scope::block, abi::Type::f32, abi::Operator::sum, 1000};
  const Result result{row, abi::Route::peer, abi::Algorithm::direct, 9, 2, 1.5, 3, 0.5, 7};
  const std::string csv = to_csv(machine, {result});
  EXPECT_EQ(
      csv.substr(csv.find('\n') + 1),
      "reduce,block,float,sum,4,1000,4000,peer,direct,9,2.000,1.500,3.000,2.000,3.000,,0.500,4.00,7,WRONG,"
      "\"'=A \"\"B\"\", C\",false,\n");
  EXPECT_NE(to_json(machine, {result}).find(R"("device": "=A \u0022B\u0022, C")"), std::string::npos);
}

TEST(PerftestTuning, FindsWhereTheLinesCross) {
  std::vector<Result> results;
  for (const uint64_t bytes : sizes_between(16, 64 << 10, 2)) {
    const auto add = [&](Operation operation, Scope scope, abi::Route route, abi::Algorithm algorithm,
                         double latency, double per_kib) {
      const Case row{operation, scope, abi::Type::u8, abi::Operator::none, bytes};
      results.push_back({row, route, algorithm, 1, latency + per_kib * static_cast<double>(bytes) / 1024});
    };
    using enum abi::Algorithm;
    add(Operation::reduce, Scope::warp, abi::Route::peer, one_shot, 1, 1);      // least up to 2K
    add(Operation::reduce, Scope::warp, abi::Route::peer, two_shot, 2.5, 0.5);  // then up to 8K
    add(Operation::reduce, Scope::warp, abi::Route::peer, direct, 5.5, 0.25);
    if (bytes <= 512) add(Operation::alltoall, Scope::block, abi::Route::peer, one_shot, 1, 0);
    add(Operation::alltoall, Scope::block, abi::Route::peer, direct, 2, 0);
    add(Operation::reduce, Scope::graph, abi::Route::peer, one_shot, 1, 1);  // least up to 1K
    add(Operation::reduce, Scope::graph, abi::Route::peer, pull, 2, 0.25);   // then up to 16K
    add(Operation::reduce, Scope::graph, abi::Route::peer, direct, 7, 0);
    add(Operation::reduce, Scope::stream, abi::Route::peer, direct, 1, 1);
    add(Operation::reduce, Scope::stream, abi::Route::fabric, direct, 21, 0);
  }
  EXPECT_EQ(tuned_settings(results, 4),
            "export HEDDLE_MAILBOX_LIMIT=0,0,2K,0\nexport HEDDLE_ONE_SHOT_LIMIT=0,8K,0,4K\n"
            "export HEDDLE_TWO_SHOT_LIMIT=0,8K,0,0\nexport HEDDLE_PULL_LIMIT=48K\nexport "
            "HEDDLE_FABRIC_THRESHOLD=32K\n");
}

TEST(PerftestData, IntegersRoundAsTheHardwareFormatsDo) {
  for (int value = -9000; value <= 9000; ++value) {
    const auto real = static_cast<float>(value);
    ASSERT_EQ(encode_float(value, 11, 52), std::bit_cast<uint64_t>(double{real})) << value;
    ASSERT_EQ(encode_float(value, 8, 23), std::bit_cast<uint32_t>(real)) << value;
    ASSERT_EQ(encode_float(value, 5, 10), __half_raw(__float2half_rn(real)).x) << value;
  }
}

TEST(Comparison, HoldsAutoAgainstTheFastestRouteThatWasRight) {
  const Case row{Operation::reduce, Scope::graph, abi::Type::f32, abi::Operator::sum, 256};
  const auto column = [&](const char* route, abi::Route took, double mean, uint64_t wrong = 0) {
    return RouteTimes{
        route, "", {{.row = row, .route = took, .algorithm = {}, .mean = mean, .wrong = wrong}}};
  };
  using enum abi::Route;
  EXPECT_EQ(
      comparison_table({column("auto", multimem, 3), column("peer", peer, 4), column("bulk", peer, 2),
                        column("fabric", fabric, 1, 5)}),
      "operation     scope      bytes       auto        peer        bulk      fabric  auto took auto/best\n"
      "reduce        graph       1024       3.00        4.00        2.00*      WRONG  multimem       1.50\n");
  EXPECT_TRUE(comparison_table({column("auto", peer, 3)}).ends_with(" -\n"));
  EXPECT_TRUE(comparison_table({column("peer", peer, 3)}).ends_with("3.00 \n"));
}

TEST(PerftestDataOnDevice, TheCheckCountsEachMissingOrStaleElement) {
  constexpr size_t kSlot = 128;
  const auto memory = make_device_array<char>(4 * kSlot);
  const auto wrong = make_device_array<unsigned long long>(1);
  Work work{};
  work.operation = Operation::reduce;
  work.type = abi::Type::u32;
  work.op = abi::Operator::sum;
  work.width = 4;
  work.count = 30;
  work.dst = memory.get();
  work.src = memory.get() + 2 * kSlot;
  work.slot_bytes = kSlot;
  work.slots = work.calls = 2;
  work.pes = 1;
  const auto count_wrong = [&] {
    unsigned long long count = 0;
    check(cudaMemset(wrong.get(), 0, sizeof count), "clearing");
    check(enqueue_check(work, wrong.get(), nullptr), "checking");
    check(cudaMemcpy(&count, wrong.get(), sizeof count, cudaMemcpyDefault), "copying");
    return count;
  };
  // With one PE the right result is the source.
  const auto deliver = [&](size_t to, size_t from, size_t bytes) {
    check(cudaMemcpy(work.dst + to, work.src + from, bytes, cudaMemcpyDefault), "copying");
  };
  check(enqueue_fill(work, nullptr), "filling");
  EXPECT_EQ(count_wrong(), 60U);
  deliver(0, 0, kSlot);
  deliver(kSlot, 0, kSlot);
  EXPECT_EQ(count_wrong(), 30U) << "the second call gave the first one's result";
  deliver(kSlot, kSlot, 119);
  EXPECT_EQ(count_wrong(), 1U) << "the last byte is missing";
  deliver(kSlot, kSlot, 120);
  EXPECT_EQ(count_wrong(), 0U);
  ++work.salt;
  EXPECT_EQ(count_wrong(), 60U) << "the results are those of the run before";
}

}  // namespace
}  // namespace heddle::perftest
