// Compiling every device name of the collectives would take many minutes, and they differ only in their
// template arguments. So each (type, operator) and each (type, move) gets one. Each has a kernel of its own:
// the assembler's time and memory grow much faster than a kernel's length.
#include <heddle/nvshmem.h>

#include "tests/collectives/driver/names.hpp"
#include "tests/collectives/driver/perform.cuh"
#include "tests/collectives/typed_kernels.hpp"

namespace heddle::test {
namespace {

// clang-format off
#define ALL_NAMES(X) TEST_MOVED_TYPES(X##_MOVES, 0) X##_MOVES_OF(mem_, , mem, void, abi::Type::bytes) TEST_REDUCTIONS(X##_REDUCTIONS)

#define ID_MOVES(name, T, unused) ID_MOVES_OF(name##_, name##_, , T, 0)
#define ID_MOVES_OF(id, prefix, suffix, T, type) k_##id##alltoall, k_##id##broadcast, k_##id##fcollect,
#define ID_REDUCTIONS(name, T, verb, op) k_##name##verb,
enum Id : uint8_t { ALL_NAMES(ID) };

/// Scopes and kinds take turns, and start elsewhere with each operator.
__host__ __device__ constexpr Form form_of(int id) { return static_cast<Form>((id + id / 3 + id / 24) % 3); }
__host__ __device__ constexpr bool scatters(int id) { return (id + id / 24) % 2 != 0; }

#define CALL(id, name, T, ...)                                                                             \
  if constexpr (kId == (id)) {                                                                             \
    auto* dst = reinterpret_cast<T*>(s.dst);                                                               \
    auto* src = reinterpret_cast<T*>(s.src);                                                               \
    if constexpr (form_of(kId) == Form::thread) return nvshmem_##name(s.team, dst, src, __VA_ARGS__);        \
    if constexpr (form_of(kId) == Form::warp) return nvshmemx_##name##_warp(s.team, dst, src, __VA_ARGS__);  \
    if constexpr (form_of(kId) == Form::block) return nvshmemx_##name##_block(s.team, dst, src, __VA_ARGS__); \
  }
#define CALL_MOVES(name, T, unused) CALL_MOVES_OF(name##_, name##_, , T, 0)
#define CALL_MOVES_OF(id, prefix, suffix, T, type)                         \
  CALL(k_##id##alltoall, prefix##alltoall##suffix, T, s.count)             \
  CALL(k_##id##broadcast, prefix##broadcast##suffix, T, s.count, s.root)   \
  CALL(k_##id##fcollect, prefix##fcollect##suffix, T, s.count)
#define CALL_REDUCTIONS(name, T, verb, op)                                                                      \
  if constexpr (scatters(kId)) { CALL(k_##name##verb, name##verb##_reducescatter, T, s.count) } \
  else { CALL(k_##name##verb, name##verb##_reduce, T, s.count) }

template <int kId>
struct NamedCall {
  using Group = std::conditional_t<form_of(kId) == Form::thread, Thread,
                                   std::conditional_t<form_of(kId) == Form::warp, Warp, Block>>;
  __device__ static int make(Group /*group*/, const Step& s) { ALL_NAMES(CALL) }
};

#define ROW(id, name, kind, type, op) \
  {name, kind, form_of(id), type, abi::Operator::op, nullptr, perform<NamedCall<id>::Group, NamedCall<id>>}
#define ROW_MOVES(name, T, unused) ROW_MOVES_OF(name##_, name##_, , T, element_type<T>())
#define ROW_MOVES_OF(id, prefix, suffix, T, type)                                   \
  ROW(k_##id##alltoall, #prefix "alltoall" #suffix, Kind::alltoall, type, none),    \
  ROW(k_##id##broadcast, #prefix "broadcast" #suffix, Kind::broadcast, type, none), \
  ROW(k_##id##fcollect, #prefix "fcollect" #suffix, Kind::fcollect, type, none),
// A choice between two whole rows crashes nvcc 13.0.
#define ROW_REDUCTIONS(name, T, verb, op)                                                             \
  ROW(k_##name##verb, scatters(k_##name##verb) ? #name #verb "_reducescatter" : #name #verb "_reduce", \
      scatters(k_##name##verb) ? Kind::reducescatter : Kind::reduce, element_type<T>(), op),
// clang-format on

}  // namespace

std::vector<Named> device_names() { return {ALL_NAMES(ROW)}; }

}  // namespace heddle::test
