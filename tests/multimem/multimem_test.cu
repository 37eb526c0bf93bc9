// Every typed multimem form, against a reference on the host.
#include <cuda_fp8.h>
#include <gtest/gtest.h>
#include <nvshmem_host.h>

#include <heddle/primitives/reduce_copy.cuh>

#include "tests/multimem/operands.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/launch.hpp"

namespace heddle::test {
namespace {

constexpr uint32_t kBytes = 128;

using Kernel = void (*)(unsigned char* multicast, unsigned char* local, int* ran);

template <class T, class Op, int Width>
__global__ void load_reduce(unsigned char* multicast, unsigned char* local, int* ran) {
  if constexpr (multimem_load_reduce_supported<T, Op, Width>) {
    const Multicast<const T> first(reinterpret_cast<T*>(multicast));
    reinterpret_cast<instr::Word<Width>*>(local)[threadIdx.x] =
        multimem_load_reduce<Op, Width>(first + threadIdx.x * (Width / sizeof(T)));
    *ran = 1;
  }
}

template <class T, class Op, int Width>
__global__ void reduce(unsigned char* multicast, unsigned char* local, int* ran) {
  struct alignas(Width) Vector {
    unsigned char bytes[Width];
  };
  if constexpr (multimem_reduce_supported<T, Op, Width>) {
    const Multicast<T> first(reinterpret_cast<T*>(multicast));
    multimem_reduce<Op>(first + threadIdx.x * (Width / sizeof(T)),
                        reinterpret_cast<Vector*>(local)[threadIdx.x]);
    *ran = 1;
  }
}

struct Form {
  Arithmetic arithmetic;
  uint32_t width;
  Kernel load_reduce;
  Kernel reduce;  ///< null where PTX has none
};

template <class T, int Width, class... Ops>
void add_width(std::vector<Form>& forms, const char* type) {
  (forms.push_back({arithmetic<T>(type, Ops::id), Width, load_reduce<T, Ops, Width>,
                    multimem_reduce_supported<T, Ops, Width> ? reduce<T, Ops, Width> : nullptr}),
   ...);
}

template <class T, class... Ops>
void add_vectors(std::vector<Form>& forms, const char* type) {
  add_width<T, 4, Ops...>(forms, type);
  add_width<T, 8, Ops...>(forms, type);
  add_width<T, 16, Ops...>(forms, type);
}

std::vector<Form> all_forms() {
  std::vector<Form> forms;
  add_width<int32_t, 4, Sum, Min, Max>(forms, "int32");
  add_width<uint32_t, 4, Sum, Min, Max, And, Or, Xor>(forms, "uint32");
  add_width<int64_t, 8, Sum, Min, Max>(forms, "int64");
  add_width<uint64_t, 8, Sum, Min, Max, And, Or, Xor>(forms, "uint64");
  add_width<uint8_t, 8, Xor>(forms, "uint8");
  add_width<double, 8, Sum>(forms, "double");
  add_vectors<float, Sum>(forms, "float");
  add_vectors<__half, Sum, Min, Max>(forms, "half");
  add_vectors<__nv_bfloat16, Sum, Min, Max>(forms, "bf16");
  add_vectors<__nv_fp8_e4m3, Sum, Min, Max>(forms, "e4m3");
  add_vectors<__nv_fp8_e5m2, Sum, Min, Max>(forms, "e5m2");
  return forms;
}

class Multimem : public testing::Test {
 protected:
  void SetUp() override {
    if (emulated()) {
      ASSERT_NE(multicast, nullptr);
    }
    if (multicast == nullptr) GTEST_SKIP() << "the world has no multicast object";
  }

  /// Runs `kernel` between barriers, one thread per `width` bytes. Returns whether its target has the form.
  bool run_form(Kernel kernel, uint32_t width) {
    ran.write({0});
    nvshmem_barrier_all();
    run({.threads = kBytes / width}, kernel, multicast, local.data(), ran.data());
    nvshmem_barrier_all();
    return ran.read()[0] == 1;
  }

  const int me = nvshmem_my_pe();
  const int pes = nvshmem_n_pes();
  const Buffer<unsigned char> replica{Memory::symmetric, kBytes};
  const Buffer<unsigned char> local{Memory::local, kBytes};
  const Buffer<int> ran{Memory::local, 1};
  unsigned char* const multicast =
      static_cast<unsigned char*>(nvshmemx_mc_ptr(NVSHMEM_TEAM_WORLD, replica.data()));
};

std::string describe(const Form& form) {
  return std::string(form.arithmetic.type) + ", operator " +
         std::to_string(static_cast<int>(form.arithmetic.op)) + ", " + std::to_string(form.width) + " bytes";
}

TEST_F(Multimem, LoadReduceCombinesEveryReplica) {
  for (const Form& form : all_forms()) {
    SCOPED_TRACE(describe(form));
    const Arithmetic& a = form.arithmetic;
    replica.write(a.of(me, kBytes));
    if (run_form(form.load_reduce, form.width)) {
      EXPECT_EQ(local.read(), a.over(a.op, 0, pes, kBytes));
    } else {
      EXPECT_TRUE(!emulated() && a.type[0] == 'e') << "only fp8 depends on the target";
    }
  }
}

TEST_F(Multimem, ReduceChangesEveryReplica) {
  int tried = 0;
  for (const Form& form : all_forms()) {
    if (form.reduce == nullptr) continue;
    SCOPED_TRACE(describe(form));
    const Arithmetic& a = form.arithmetic;
    replica.write(a.of(pes, kBytes));
    local.write(a.of(me, kBytes));
    EXPECT_TRUE(run_form(form.reduce, form.width));
    EXPECT_EQ(replica.read(), a.over(a.op, 0, pes + 1, kBytes));
    ++tried;
  }
  EXPECT_EQ(tried, 29);
  EXPECT_TRUE(replica.guards_intact());
}

template <class Value, MemoryOrder Order>
__global__ void store(unsigned char* multicast, unsigned char* local, int* ran) {
  const Multicast<Value> first(reinterpret_cast<Value*>(multicast));
  if (local[0] != 0) multimem_store<Order>(first + threadIdx.x, reinterpret_cast<Value*>(local)[threadIdx.x]);
  *ran = 1;
}

TEST_F(Multimem, StoreKeepsEveryBit) {
  const std::pair<Kernel, uint32_t> forms[] = {{store<float, MemoryOrder::weak>, 4},
                                               {store<uint64_t, MemoryOrder::relaxed>, 8},
                                               {store<float4, MemoryOrder::release>, 16}};
  // A signalling NaN, a subnormal and -0.0: sixteen bytes travel as floats.
  std::vector<uint32_t> words = operands<uint32_t>(0, kBytes / 4);
  words[0] = 0x7f800001;
  words[1] = 1;
  words[2] = 0x80000000;
  for (const auto& [kernel, width] : forms) {
    replica.poison();
    local.write(me == pes - 1 ? bytes_of(words) : Bytes(kBytes));
    run_form(kernel, width);
    EXPECT_EQ(replica.read(), bytes_of(words)) << width;
    EXPECT_TRUE(replica.guards_intact());
  }
}

template <Accumulation Sums>
__global__ void sum_pairs(unsigned char* multicast, unsigned char* local, int* /*ran*/) {
  const auto first = Multicast<unsigned char>(multicast).as<const __nv_bfloat16>();
  reinterpret_cast<__nv_bfloat162*>(local)[threadIdx.x] =
      multimem_load_reduce<Sum, __nv_bfloat162, MemoryOrder::weak, MemoryScope::system, Sums>(
          first + 2 * threadIdx.x);
}

TEST_F(Multimem, NarrowSumsAccumulateInFloatUnlessAsked) {
  if (pes < 3) GTEST_SKIP() << "rounding shows from three PEs on";
  // Wherever the switch starts, some element meets its 256 first, and then loses every 1 in bf16.
  std::vector<__nv_bfloat16> mine(kBytes / 2);
  for (size_t i = 0; i < mine.size(); ++i) mine[i] = static_cast<int>(i) % pes == me ? 256.0F : 1.0F;
  replica.write(bytes_of(mine));
  const Bytes rounded_once =
      bytes_of(std::vector<__nv_bfloat16>(mine.size(), 255.0F + static_cast<float>(pes)));

  run_form(sum_pairs<Accumulation::wide>, 4);
  EXPECT_EQ(local.read(), rounded_once);
  run_form(sum_pairs<Accumulation::element>, 4);
  if (emulated()) {
    EXPECT_NE(local.read(), rounded_once);
  }
}

/// The threads from `kFirst` on of a grid of 2^28.
template <uint32_t kFirst>
struct PartOfHugeGrid {
  static constexpr abi::Scope scope = abi::Scope::grid;
  __device__ static uint32_t rank() { return kFirst + threadIdx.x; }
  __device__ static uint32_t size() { return 1U << 28; }
};

template <uint32_t kFirst>
__global__ void sum_in_huge_grid(unsigned char* multicast, unsigned char* local, int* /*ran*/) {
  reduce_to<8>(PartOfHugeGrid<kFirst>{}, Multicast(reinterpret_cast<const int*>(multicast)),
               reinterpret_cast<int*>(local), kBytes / sizeof(int));
}

TEST_F(Multimem, OnlyTheFirstThreadsOfAHugeGridMoveAShortMessage) {
  replica.write(bytes_of(std::vector<int>(kBytes / sizeof(int), 1)));
  run_form(sum_in_huge_grid<1U << 27>, sizeof(int));
  EXPECT_EQ(local.read(), Bytes(kBytes, kPoison));
  run_form(sum_in_huge_grid<0>, sizeof(int));
  EXPECT_EQ(local.read(), bytes_of(std::vector<int>(kBytes / sizeof(int), pes)));
}

static_assert(std::is_convertible_v<Multicast<float>, Multicast<const float>>);
static_assert(!std::is_convertible_v<Multicast<const float>, Multicast<float>>);
static_assert(!std::is_convertible_v<float*, Multicast<float>> &&
              !std::is_convertible_v<Multicast<float>, float*>);
static_assert(!Multicast<float>());

}  // namespace
}  // namespace heddle::test
