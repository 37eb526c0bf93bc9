// The one-sided operations that names.h refers to, in kernels: NVSHMEM's argument lists onto the C++ API.
#pragma once

#include <heddle/nvshmem/constants.h>

#include <heddle/nvshmem/lent_transfers.cuh>
#include <heddle/rma/rma.cuh>

namespace heddle::nvshmem {
// Each file has its own copy, because what these call depends on the file's HEDDLE_FILE_ROUTES.
namespace {

static_assert(int{Signal::kSet} == NVSHMEM_SIGNAL_SET && int{Signal::kAdd} == NVSHMEM_SIGNAL_ADD);
static_assert(static_cast<int>(Compare::gt) == NVSHMEM_CMP_GT &&
              static_cast<int>(Compare::ge) == NVSHMEM_CMP_GE);

// Transfers.

template <size_t kWidth>
HEDDLE_DEVICE detail::Bytes<kWidth>* elements(const void* address) {
  return static_cast<detail::Bytes<kWidth>*>(const_cast<void*>(address));
}

template <size_t kWidth, class Group>
HEDDLE_DEVICE void put(Group group, void* dest, const void* source, size_t count, int pe,
                       Stage stage = Stage::delivered) {
  if (!moved_through_loan<abi::Kind::put>(group, dest, source, detail::saturated_bytes(count, kWidth), pe,
                                          stage))
    heddle::put(group, elements<kWidth>(dest), elements<kWidth>(source), count, pe);
}
template <size_t kWidth, class Group>
HEDDLE_DEVICE void get(Group group, void* dest, const void* source, size_t count, int pe,
                       Stage stage = Stage::delivered) {
  if (!moved_through_loan<abi::Kind::get>(group, dest, source, detail::saturated_bytes(count, kWidth), pe,
                                          stage))
    heddle::get(group, elements<kWidth>(dest), elements<kWidth>(source), count, pe);
}
template <size_t kWidth, class Group>
HEDDLE_DEVICE void put_nbi(Group group, void* dest, const void* source, size_t count, int pe) {
  put<kWidth>(group, dest, source, count, pe, Stage::started);
}
template <size_t kWidth, class Group>
HEDDLE_DEVICE void get_nbi(Group group, void* dest, const void* source, size_t count, int pe) {
  get<kWidth>(group, dest, source, count, pe, Stage::started);
}
template <size_t kWidth, class Group>
HEDDLE_DEVICE void put_strided(Group group, void* dest, const void* source, ptrdiff_t dst, ptrdiff_t sst,
                               size_t count, int pe) {
  heddle::put_strided(group, elements<kWidth>(dest), elements<kWidth>(source), dst, sst, count, pe);
}
template <size_t kWidth, class Group>
HEDDLE_DEVICE void get_strided(Group group, void* dest, const void* source, ptrdiff_t dst, ptrdiff_t sst,
                               size_t count, int pe) {
  heddle::get_strided(group, elements<kWidth>(dest), elements<kWidth>(source), dst, sst, count, pe);
}
template <class Group, class T>
HEDDLE_DEVICE void put_value(Group thread, T* dest, T value, int pe) {
  if (!applied_by_endpoint<Update::set, false>(thread, dest, value, pe)) heddle::put_value(dest, value, pe);
}
template <class Group, class T>
HEDDLE_DEVICE T get_value(Group thread, const T* source, int pe) {
  T value{};
  return applied_by_endpoint<Update::fetch, true>(thread, source, value, pe) ? value
                                                                             : heddle::get_value(source, pe);
}

// Signals.

template <size_t kWidth, class Group>
HEDDLE_DEVICE void put_signal(Group group, void* dest, const void* source, size_t count, uint64_t* signal,
                              uint64_t value, int op, int pe) {
  put_and_signal(group, elements<kWidth>(dest), elements<kWidth>(source), count,
                 Signal{signal, value, static_cast<Signal::Op>(op)}, pe);
}
template <class Group>
HEDDLE_DEVICE void signal_op(Group group, uint64_t* signal, uint64_t value, int op, int pe) {
  send_any_signal(group, {signal, value, static_cast<Signal::Op>(op)}, pe);
}
[[maybe_unused]] HEDDLE_DEVICE uint64_t signal_fetch(Thread, const uint64_t* signal) {
  return fetch_signal(signal);
}
template <class T>
HEDDLE_DEVICE T signal_wait_until(Thread, T* signal, int compare, T wanted) {
  return heddle::wait_until(signal, static_cast<Compare>(compare), wanted);
}

// Atomics.

template <Update kUpdate, class Group, class T>
HEDDLE_DEVICE void update(Group thread, T* dest, T value, int pe) {
  if (!applied_by_endpoint<kUpdate, false>(thread, dest, value, pe)) atomic_update<kUpdate>(dest, value, pe);
}
template <Update kUpdate, class Group, class T>
HEDDLE_DEVICE T fetch_update(Group thread, T* dest, T value, int pe) {
  if (applied_by_endpoint<kUpdate, true>(thread, dest, value, pe)) return value;
  return atomic_fetch_update<kUpdate>(dest, value, pe);
}
template <class Group, class T>
HEDDLE_DEVICE void increment(Group thread, T* dest, int pe) {
  update<Update::add>(thread, dest, T{1}, pe);
}
template <class Group, class T>
HEDDLE_DEVICE T fetch_increment(Group thread, T* dest, int pe) {
  return fetch_update<Update::add>(thread, dest, T{1}, pe);
}
template <class Group, class T>
HEDDLE_DEVICE T fetch(Group thread, const T* source, int pe) {
  T value{};
  return applied_by_endpoint<Update::fetch, true>(thread, source, value, pe)
             ? value
             : heddle::atomic_fetch(source, pe);
}
template <class Group, class T>
HEDDLE_DEVICE T compare_swap(Group thread, T* dest, T expected, T value, int pe) {
  if (applied_by_endpoint<Update::compare_swap, true>(thread, dest, value, pe, expected)) return value;
  return atomic_compare_swap(dest, expected, value, pe);
}

// Waits and tests.

template <class T>
HEDDLE_DEVICE void wait_until(Thread, T* variable, int compare, T wanted) {
  heddle::wait_until(variable, static_cast<Compare>(compare), wanted);
}
template <class T>
HEDDLE_DEVICE int test(Thread, T* variable, int compare, T wanted) {
  return reached(variable, static_cast<Compare>(compare), wanted);
}
template <class T, class Wanted>
HEDDLE_DEVICE Watch<T> watch(T* variables, size_t count, const int* status, int compare, Wanted wanted) {
  return {variables, count, static_cast<Compare>(compare), wanted, status};
}
template <class... Set>
HEDDLE_DEVICE void wait_until_all(Thread, Set... set) {
  watch(set...).wait_all();
}
template <class... Set>
HEDDLE_DEVICE size_t wait_until_any(Thread, Set... set) {
  return watch(set...).wait_any();
}
template <class T, class... Condition>
HEDDLE_DEVICE size_t wait_until_some(Thread, T* variables, size_t count, size_t* indices,
                                     Condition... condition) {
  return watch(variables, count, condition...).wait_some(indices);
}
template <class... Set>
HEDDLE_DEVICE int test_all(Thread, Set... set) {
  return watch(set...).test_all();
}
template <class... Set>
HEDDLE_DEVICE size_t test_any(Thread, Set... set) {
  return watch(set...).test_any();
}
template <class T, class... Condition>
HEDDLE_DEVICE size_t test_some(Thread, T* variables, size_t count, size_t* indices, Condition... condition) {
  return watch(variables, count, condition...).test_some(indices);
}

}  // namespace
}  // namespace heddle::nvshmem
