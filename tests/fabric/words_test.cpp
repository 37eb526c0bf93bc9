// `p`, `g` and atomics of a block that has lent shared memory, on whatever route the job has.
#include <bit>
#include <cmath>
#include <cstring>
#include <set>

#include "tests/api/fixture.hpp"
#include "tests/fabric/word_kernels.hpp"

namespace heddle::test {
namespace {

using Lent = Ring;

std::vector<WordStep> take(const std::vector<WordStep>& steps, void* symmetric, int pe) {
  const Buffer<WordStep> on_device(Memory::local, steps.size());
  on_device.write(steps);
  nvshmem_barrier_all();
  run({.threads = kLendingThreads, .shared_bytes = kLendingSharedBytes}, word_kernel(),
      WordSteps{static_cast<unsigned char*>(symmetric), on_device.data(), static_cast<uint32_t>(steps.size()),
                pe});
  nvshmem_barrier_all();
  return on_device.read();
}

double as_number(uint64_t bits, uint32_t bytes) {
  return bytes == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits)) : std::bit_cast<double>(bits);
}
uint64_t as_bits(double number, uint32_t bytes) {
  return bytes == 4 ? std::bit_cast<uint32_t>(static_cast<float>(number)) : std::bit_cast<uint64_t>(number);
}

uint64_t after(const WordStep& s, uint64_t old) {
  switch (s.call) {
    case WordCall::move:
      return s.fetches ? old : s.value;
    case WordCall::set:
      return s.value;
    case WordCall::compare_swap:
      return old == s.expected ? s.value : old;
    case WordCall::add:
      return old + s.value;
    case WordCall::bit_and:
      return old & s.value;
    case WordCall::bit_or:
      return old | s.value;
    case WordCall::bit_xor:
      return old ^ s.value;
    case WordCall::float_add:
      return as_bits(as_number(old, s.bytes) + as_number(s.value, s.bytes), s.bytes);
    default:
      return old;
  }
}

/// A random step within the 8 bytes at `first`, with what it must fetch. Applies it to `memory`.
WordStep random_step(Random& random, std::vector<unsigned char>& memory, uint32_t first) {
  const auto call = static_cast<WordCall>(random.below(static_cast<int>(WordCall::half_add)));
  const uint32_t bytes = 8U >> random.below(call == WordCall::move ? 4 : 2);
  const uint32_t offset = first + bytes * static_cast<uint32_t>(random.below(8 / bytes));
  uint64_t old = 0;
  std::memcpy(&old, &memory[offset], bytes);
  const bool fetches = call == WordCall::fetch || call == WordCall::compare_swap || random.one_in(2);
  WordStep step{
      call, fetches, bytes, offset, random.below(UINT64_MAX), old ^ random.below(2), fetches ? old : 0};
  if (call == WordCall::float_add) {
    // Machines differ in the sums of NaNs and subnormals.
    if (!std::isnormal(static_cast<float>(as_number(old, bytes)))) step.call = WordCall::set;
    step.value = as_bits(step.call == WordCall::set ? 1.5 : as_number(old, bytes) / -4, bytes);
    if (!std::isnormal(static_cast<float>(as_number(step.value, bytes)))) step.call = WordCall::set;
  }
  const uint64_t result = after(step, old);
  std::memcpy(&memory[offset], &result, bytes);
  return step;
}

TEST_F(Lent, ACallOnAWordChangesOnlyThatWordAndGivesWhatItHeld) {
  const Buffer<unsigned char> symmetric(Memory::symmetric, size_t{8} * kLendingThreads);
  std::vector<unsigned char> wanted = values<unsigned char>(0, symmetric.size());
  symmetric.write(wanted);
  Random random(seed());
  std::vector<WordStep> steps(size_t{kLendingThreads} * (full() ? 100 : 20));
  for (uint32_t i = 0; i < steps.size(); ++i) steps[i] = random_step(random, wanted, i % kLendingThreads * 8);
  std::vector<WordStep> asked = steps;
  for (WordStep& step : asked) step.fetched = 0;

  const std::vector<WordStep> taken = take(asked, symmetric.data(), next);
  for (size_t i = 0; i < steps.size(); ++i) {
    ASSERT_EQ(taken[i].fetched, steps[i].fetched)
        << "step " << i << ": call " << static_cast<int>(steps[i].call) << " on " << steps[i].bytes
        << " bytes";
  }
  EXPECT_EQ(symmetric.read(), wanted);
  EXPECT_TRUE(symmetric.guards_intact());
}

TEST_F(Lent, AtomicsOfAllThreadsAndPesOnOneWordLoseNothing) {
  const Zeros<uint32_t> counters(4);
  std::vector<WordStep> steps(size_t{4} * kLendingThreads);
  for (size_t i = 0; i < steps.size(); ++i) steps[i] = {WordCall::add, i % 2 == 0, 4, 4, 1, 0};
  std::set<uint64_t> tickets;
  for (const WordStep& step : take(steps, counters.data(), 0)) {
    if (step.fetches) tickets.insert(step.fetched);
  }
  EXPECT_EQ(tickets.size(), steps.size() / 2);
  const auto total = static_cast<uint32_t>(me == 0 ? steps.size() * pes : 0);
  EXPECT_EQ(counters.read(), (std::vector<uint32_t>{0, total, 0, 0}));
}

}  // namespace
}  // namespace heddle::test
