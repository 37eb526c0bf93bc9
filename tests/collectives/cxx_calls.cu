#include <cuda_fp8.h>

#include "tests/collectives/driver/core.cuh"
#include "tests/collectives/typed_kernels.hpp"
#include "tests/support/affine.hpp"

namespace heddle::test {
namespace {

template <class T, class Op>
struct Reductions {
  template <class Group>
  __device__ static int make(Group group, const Step& s) {
    reduce_elements<T>(group, s, Op{});
    return 0;
  }
};

/// Makes the block's call as its only warpgroup, which a block of up to 128 threads is.
struct AsWarpgroup {
  __device__ static int make(Block /*block*/, const Step& s) {
    reduce_elements<double>(Warpgroup{}, s, Max{});
    return 0;
  }
};

template <size_t kCount>
struct ReduceConstant {
  __device__ static int make(Block block, const Step& s) {
    reduce(block, Team::world(), reinterpret_cast<float*>(s.dst), reinterpret_cast<float*>(s.src), kCount);
    return 0;
  }
};

}  // namespace

std::vector<ConstantCount> constant_counts() {
  return {{1, perform<Block, ReduceConstant<1>>}, {3001, perform<Block, ReduceConstant<3001>>}};
}

std::vector<Named> cxx_calls() {
  using abi::Operator;
  using abi::Type;
  std::vector<Named> calls;
  for (const Kind kind : {Kind::reduce, Kind::reducescatter}) {
    const auto add = [&](Form form, Type type, Operator op, Kernel kernel) {
      calls.push_back({nullptr, kind, form, type, op, nullptr, kernel});
    };
    add(Form::block, Type::e4m3, Operator::sum, perform<Block, Reductions<__nv_fp8_e4m3, Sum>>);
    add(Form::warp, Type::e5m2, Operator::sum, perform<Warp, Reductions<__nv_fp8_e5m2, Sum>>);
    add(Form::blocks, Type::e4m3, Operator::min, perform<Grid, Reductions<__nv_fp8_e4m3, Min>>);
    add(Form::thread, Type::other, Operator::other, perform<Thread, Reductions<Affine, Compose>>);
    add(Form::block, Type::other, Operator::other, perform<Block, Reductions<Affine, Compose>>);
    add(Form::block, Type::f64, Operator::max, perform<Block, AsWarpgroup>);
  }
  return calls;
}

}  // namespace heddle::test
