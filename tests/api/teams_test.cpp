// Queries, and that each collective's name leads to the right type and operation.
#include <complex>
#include <functional>
#include <string>

#include "tests/api/fixture.hpp"

namespace heddle::test {
namespace {

using Teams = Ring;

TEST_F(Teams, KernelsAndTheHostGiveTheSameAnswers) {
  const Zeros<char> symmetric(100);
  nvshmem_team_t even = NVSHMEM_TEAM_INVALID;
  ASSERT_EQ(nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 2, (pes + 1) / 2, nullptr, 0, &even), 0);
  const bool member = me % 2 == 0;
  for (const Scope scope : {Scope::host, Scope::thread}) {
    const Answers a = ask(scope, even, symmetric.data() + 9, next);
    EXPECT_EQ((std::vector{a.my_pe, a.n_pes, a.team_rank, a.team_size, a.in_world, a.in_team}),
              (member ? std::vector{me, pes, me / 2, (pes + 1) / 2, 0, pes % 2 == 1 ? pes / 2 : -1}
                      : std::vector{me, pes, -1, -1, -1, -1}));
    const bool mapped = nvshmem_team_translate_pe(NVSHMEM_TEAM_WORLD, next, NVSHMEM_TEAM_SHARED) >= 0;
    EXPECT_EQ(a.peer, mapped ? static_cast<char*>(nvshmem_ptr(symmetric.data(), next)) + 9 : nullptr);
    EXPECT_EQ(a.outside, nullptr);
    EXPECT_EQ(a.multicast, nvshmemx_mc_ptr(even, symmetric.data() + 9));
    EXPECT_EQ(std::vector(a.version, a.version + 5), (std::vector{1, 3, 3, 9, 1}));
    EXPECT_STREQ(a.name, NVSHMEM_VENDOR_STRING);
  }
  nvshmem_team_destroy(even);
}

TEST_F(Teams, CollectivesThatOnlyThisFaceHas) {
  const Zeros<double> located(4);
  const Zeros<int> spread(size_t{5} * pes);
  const Zeros<char> characters(2 + pes);
  located.write({me == 0 ? -1.0 : 2.5, 100.0 - me});
  characters.write({static_cast<char>('a' + me)});
  std::vector<int> expected(spread.size());
  for (int pe = 0; pe < pes; ++pe) expected[size_t{2} * pe] = 100 * me + pe;
  spread.write(expected);
  for (int pe = 0; pe < pes; ++pe) expected[2 * pes + 3 * pe] = 100 * pe + me;
  nvshmem_barrier_all();
  run_odd_collectives({located.data(), spread.data(), characters.data()});

  EXPECT_EQ(located.read()[2], pes == 1 ? -1.0 : 2.5);
  EXPECT_EQ(located.read()[3], 101.0 - pes) << "of equal values, the lowest location";
  EXPECT_EQ(spread.read(), expected);
  std::vector<char> letters{static_cast<char>('a' + me), static_cast<char>('a' + pes - 1)};
  for (int pe = 0; pe < pes; ++pe) letters.push_back(static_cast<char>('a' + pe));
  EXPECT_EQ(characters.read(), letters);

  upload(spread.data() + size_t{2} * pes, std::vector<int>(size_t{3} * pes).data(), sizeof(int) * 3 * pes);
  EXPECT_EQ(
      nvshmem_int_alltoalls(NVSHMEM_TEAM_WORLD, spread.data() + size_t{2} * pes, spread.data(), 3, 2, 1), 0);
  EXPECT_EQ(spread.read(), expected);
}

/// Holds 2, -1 or 1 in turn, so that signedness, width and operator each change the result.
template <class T>
T operand(int pe, int index) {
  const int choices[] = {2, -1, 1};
  if constexpr (std::is_integral_v<T>) return static_cast<T>(choices[(pe + index / 2 * pe + index) % 3]);
  return static_cast<T>(static_cast<float>(choices[(pe + index / 2 * pe + index) % 3]));
}

/// Wraps, where `a * b` on two unsigned shorts would overflow an int.
template <class T>
T product(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    T wrapped = 0;
    __builtin_mul_overflow(a, b, &wrapped);
    return wrapped;
  } else {
    return a * b;
  }
}

template <class T>
using Reduction = int(nvshmem_team_t, T*, const T*, size_t);

template <class T>
bool reduces(Reduction<T>* reduce, Reduction<T>* scatter, T (*op)(T, T), void* memory) {
  constexpr int kCount = 6;
  const int pes = nvshmem_n_pes();
  const int me = nvshmem_my_pe();
  std::vector<T> data(static_cast<size_t>(kCount) * (pes + 2));
  for (int i = 0; i < kCount * pes; ++i) data[2 * kCount + i] = operand<T>(me, i);
  T* const buffer = static_cast<T*>(memory);
  upload(buffer, data.data(), data.size() * sizeof(T));
  bool right = reduce(NVSHMEM_TEAM_WORLD, buffer, buffer + 2 * kCount, kCount) == 0;
  right &= scatter(NVSHMEM_TEAM_WORLD, buffer + kCount, buffer + 2 * kCount, kCount) == 0;
  download(data.data(), buffer, data.size() * sizeof(T));
  for (int i = 0; i < 2 * kCount; ++i) {
    const int index = i < kCount ? i : me * kCount + i - kCount;
    T expected = operand<T>(0, index);
    for (int pe = 1; pe < pes; ++pe) expected = op(expected, operand<T>(pe, index));
    right &= data[i] == expected;
  }
  return right;
}

TEST_F(Teams, EveryHostReductionHasItsTypeAndOperator) {
  const Zeros<uint64_t> memory(size_t{6} * (pes + 2));
  std::string wrong;
#define VERIFY(t, T, verb, expression)                                           \
  if (!reduces<T>(                                                               \
          nvshmem_##t##verb##_reduce, nvshmem_##t##verb##_reducescatter,         \
          [](T a, T b) { return static_cast<T>(expression); }, memory.data())) { \
    wrong += #t #verb " ";                                                       \
  }
  HEDDLE_REDUCE_TYPES(VERIFY, _sum, a + b)
  HEDDLE_REDUCE_TYPES(VERIFY, _prod, product(a, b))
  HEDDLE_REDUCE_TYPES(VERIFY, _min, b < a ? b : a)
  HEDDLE_REDUCE_TYPES(VERIFY, _max, a < b ? b : a)
  HEDDLE_BITWISE_REDUCE_TYPES(VERIFY, _and, a & b)
  HEDDLE_BITWISE_REDUCE_TYPES(VERIFY, _or, a | b)
  HEDDLE_BITWISE_REDUCE_TYPES(VERIFY, _xor, a ^ b)
  EXPECT_EQ(wrong, "");
}

/// The parts are small integers, so every order gives the same result.
template <class Part, class Reduce>
void expect_complex_reduction(bool multiplies, bool scatters, Memory source_memory, Reduce reduce) {
  using Complex = std::complex<Part>;
  const int me = nvshmem_my_pe();
  const auto number = [](int pe, size_t i) {
    return Complex(static_cast<Part>(noise(pe, i) % 5) - 2, static_cast<Part>(noise(pe, i, 1) % 3) + 1);
  };
  for (const size_t count : {1, 9001}) {
    const Buffer<Complex> src(source_memory, count * (scatters ? nvshmem_n_pes() : 1));
    const Zeros<Complex> dst(count);
    std::vector<Complex> numbers(src.size());
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = number(me, i);
    src.write(numbers);
    reduce(dst.data(), src.data(), count);
    std::vector<Complex> wanted(count, multiplies ? 1 : 0);
    for (size_t i = 0; i < count * nvshmem_n_pes(); ++i) {
      const Complex next = number(static_cast<int>(i / count), i % count + (scatters ? me * count : 0));
      wanted[i % count] = multiplies ? wanted[i % count] * next : wanted[i % count] + next;
    }
    EXPECT_TRUE(dst.read() == wanted && dst.guards_intact()) << count << " numbers, product: " << multiplies;
  }
}

TEST_F(Teams, ComplexNumbersAreSummedAndMultipliedOnTheHost) {
  const auto on_world = [](auto* name) {
    return [=](void* dst, const void* src, size_t count) {
      EXPECT_EQ(name(NVSHMEM_TEAM_WORLD, dst, src, count), 0);
    };
  };
  expect_complex_reduction<float>(true, false, Memory::symmetric, on_world(nvshmem_complexf_prod_reduce));
  expect_complex_reduction<float>(false, true, Memory::symmetric,
                                  on_world(nvshmem_complexf_sum_reducescatter));
  expect_complex_reduction<double>(true, true, Memory::local, on_world(nvshmem_complexd_prod_reducescatter));
  expect_complex_reduction<double>(false, false, Memory::symmetric, on_world(nvshmem_complexd_sum_reduce));
}

TEST_F(Teams, ComplexNumbersAreSummedAndMultipliedInAKernelFromAnySource) {
  for (const Memory source : {Memory::symmetric, Memory::local}) {
    expect_complex_reduction<double>(true, false, source, std::bind_front(reduce_complex_in_kernel, true));
    expect_complex_reduction<float>(false, false, source, std::bind_front(reduce_complex_in_kernel, false));
  }
}

}  // namespace
}  // namespace heddle::test
