// The types of NVSHMEM's tile API, for the host and for kernels.
#pragma once

#include <heddle/nvshmem/constants.h>

#include <cuda/std/tuple>
#include <cuda/std/type_traits>

// NOLINTBEGIN(performance-enum-size, readability-identifier-naming): NVSHMEM's names

template <int kValue>
struct ConstInt : cuda::std::integral_constant<int, kValue> {};

namespace nvshmemx {

enum tile_coll_algo_t {
  NVLS_ONE_SHOT_PUSH_NBI = 0,
  NVLS_ONE_SHOT_PULL_NBI = 1,
  NVLS_TWO_SHOT_PUSH_NBI = 2,
  NVLS_TWO_SHOT_PULL_NBI = 3,
  NVSHMEMX_TILE_COLL_ALGO_SENTINEL = HEDDLE_LARGEST_INT
};

enum tile_algo_t {
  PEER_PUSH_NBI = 0,
  PEER_PULL_NBI = 0,
  REMOTE_PUSH_NBI = 1,
  REMOTE_PULL_NBI = 1,
  NVSHMEMX_TILE_ALGO_SENTINEL = HEDDLE_LARGEST_INT
};

template <class... Extents>
using shape = cuda::std::tuple<Extents...>;
template <class... Steps>
using stride = cuda::std::tuple<Steps...>;

template <class... Extents>
HEDDLE_ABI_FUNCTION shape<Extents...> make_shape(const Extents&... extents) {
  return shape<Extents...>(extents...);
}
template <class... Steps>
HEDDLE_ABI_FUNCTION stride<Steps...> make_stride(const Steps&... steps) {
  return stride<Steps...>(steps...);
}

template <class Extents, class Steps>
class Layout {
 public:
  HEDDLE_ABI_FUNCTION Layout(const Extents& extents = {},
                             const Steps& steps = {})  // NOLINT(google-explicit-constructor)
      : extents_(extents), steps_(steps) {}
  HEDDLE_ABI_FUNCTION const Extents& shape() const { return extents_; }
  HEDDLE_ABI_FUNCTION const Steps& stride() const { return steps_; }

 private:
  Extents extents_;
  Steps steps_;
};

template <class Extents, class Steps>
HEDDLE_ABI_FUNCTION Layout<Extents, Steps> make_layout(const Extents& extents, const Steps& steps) {
  return {extents, steps};
}

template <class T, class Arrangement>
struct Tensor {
  using value_type = T;
  using layout_type = Arrangement;

  HEDDLE_ABI_FUNCTION Tensor(T* first, const Arrangement& arrangement) : _data(first), _layout(arrangement) {}
  HEDDLE_ABI_FUNCTION Tensor(const Arrangement& arrangement)  // NOLINT(google-explicit-constructor)
      : Tensor(nullptr, arrangement) {}
  HEDDLE_ABI_FUNCTION T* data() const { return _data; }
  HEDDLE_ABI_FUNCTION const Arrangement& layout() const { return _layout; }
  HEDDLE_ABI_FUNCTION auto shape() const { return _layout.shape(); }
  HEDDLE_ABI_FUNCTION auto stride() const { return _layout.stride(); }

  T* _data;
  Arrangement _layout;
};

}  // namespace nvshmemx

// NOLINTEND(performance-enum-size, readability-identifier-naming)
