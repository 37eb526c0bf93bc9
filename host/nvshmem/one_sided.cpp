// NVSHMEM's one-sided host and stream calls. Each operation erases its types and hands over to host/api.
#include <cstring>
#include <type_traits>

#include "host/api/boundary.hpp"
#include "host/api/one_sided.hpp"
#include "host/nvshmem/stamps.hpp"
#include "host/streams/order.hpp"

namespace heddle::host::nvshmem {
namespace {

using abi::Kind;
using abi::Update;

/// These names return no status. Out of line, or each of them would get a copy.
template <auto kFunction, class Call>
[[gnu::noinline]] auto call_or_end(const Site& site, const Call& call) {
  return or_end_job(site.call, [&] { return kFunction(site, call); });
}

template <class T>
uint64_t bits_of(const T& value) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class T>
T from_bits(uint64_t bits) {
  T value;
  std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

template <class T>
WordCall word(const T* address, int pe, Update update, T value = {}, T expected = {}) {
  return {const_cast<T*>(address), sizeof(T), pe, bits_of(value), bits_of(expected), update};
}

template <size_t kWidth>
void put(Site site, void* dest, const void* source, size_t count, int pe) {
  call_or_end<transfer>(site, Transfer{Kind::put, dest, source, count, kWidth, pe});
}

template <size_t kWidth>
void get(Site site, void* dest, const void* source, size_t count, int pe) {
  call_or_end<transfer>(site, Transfer{Kind::get, dest, source, count, kWidth, pe});
}

// NOLINTBEGIN(readability-identifier-naming): stand for functions. Only a kernel's calls can return early.
template <size_t kWidth>
constexpr auto put_nbi = put<kWidth>;
template <size_t kWidth>
constexpr auto get_nbi = get<kWidth>;
// NOLINTEND(readability-identifier-naming)

template <size_t kWidth>
void put_strided(Site site, void* dest, const void* source, ptrdiff_t dst, ptrdiff_t sst, size_t count,
                 int pe) {
  call_or_end<transfer>(site, Transfer{Kind::put, dest, source, count, kWidth, pe, dst, sst});
}

template <size_t kWidth>
void get_strided(Site site, void* dest, const void* source, ptrdiff_t dst, ptrdiff_t sst, size_t count,
                 int pe) {
  call_or_end<transfer>(site, Transfer{Kind::get, dest, source, count, kWidth, pe, dst, sst});
}

template <size_t kWidth>
void put_signal(Site site, void* dest, const void* source, size_t count, uint64_t* signal, uint64_t value,
                int op, int pe) {
  call_or_end<transfer>(site,
                        Transfer{Kind::put_signal, dest, source, count, kWidth, pe, 1, 1, signal, value, op});
}

void signal_op(Site site, uint64_t* signal, uint64_t value, int op, int pe) {
  put_signal<1>(site, nullptr, nullptr, 0, signal, value, op, pe);
}

template <class T>
void put_value(Site site, T* dest, T value, int pe) {
  call_or_end<host::put_value>(site, word(dest, pe, Update::set, value));
}

template <class T>
T get_value(Site site, const T* source, int pe) {
  return from_bits<T>(call_or_end<host::get_value>(site, word(source, pe, Update::fetch)));
}

template <Update kUpdate, class T>
T fetch_update(Site site, T* dest, T value, int pe) {
  return from_bits<T>(call_or_end<atomic>(site, word(dest, pe, kUpdate, value)));
}

template <Update kUpdate, class T>
void update(Site site, T* dest, T value, int pe) {
  fetch_update<kUpdate>(site, dest, value, pe);
}

template <class T>
T fetch_increment(Site site, T* dest, int pe) {
  return fetch_update<Update::add>(site, dest, T{1}, pe);
}

template <class T>
void increment(Site site, T* dest, int pe) {
  fetch_increment(site, dest, pe);
}

template <class T>
T fetch(Site site, const T* source, int pe) {
  return from_bits<T>(call_or_end<atomic>(site, word(source, pe, Update::fetch)));
}

template <class T>
T compare_swap(Site site, T* dest, T expected, T value, int pe) {
  return from_bits<T>(call_or_end<atomic>(site, word(dest, pe, Update::compare_swap, value, expected)));
}

uint64_t signal_fetch(Site site, const uint64_t* signal) {
  return fetch(site, signal, or_end_job(site.call, [] { return runtime::ensure_session().state().my_pe; }));
}

template <class T>
void wait_until_all(Site site, T* variables, size_t count, const int* status, int compare, T wanted) {
  call_or_end<wait_for_all>(
      site, WaitCall{variables, count, sizeof(T), std::is_signed_v<T>, status, compare, bits_of(wanted)});
}

template <class T>
void wait_until_all(Site site, T* variables, size_t count, const int* status, int compare, const T* wanted) {
  call_or_end<wait_for_all>(
      site, WaitCall{variables, count, sizeof(T), std::is_signed_v<T>, status, compare, 0, wanted});
}

template <class T>
void wait_until(Site site, T* variable, int compare, T wanted) {
  wait_until_all(site, variable, 1, nullptr, compare, wanted);
}

}  // namespace
}  // namespace heddle::host::nvshmem

HEDDLE_ONE_SIDED_NAMES(HEDDLE_DEFINE)

using heddle::host::or_end_job;
using heddle::host::Site;

void nvshmem_fence() {
  const Site site(__func__);
  or_end_job(site.call, [&] { quiet(site); });
}
void nvshmem_quiet() {
  const Site site(__func__);
  or_end_job(site.call, [&] {
    heddle::host::await_noted_work();
    quiet(site);
  });
}
void nvshmemx_quiet_on_stream(cudaStream_t stream) {
  const Site site(__func__, stream);
  or_end_job(site.call, [&] { quiet(site); });
}

// A put from the host has read its source when it returns, and one on a stream before the next work there.
void nvshmemx_flush() { or_end_job(__func__, heddle::runtime::job); }
void nvshmemx_flush_on_stream(cudaStream_t /*stream*/) { or_end_job(__func__, heddle::runtime::job); }

void nvshmemx_signal_counted_reset(uint64_t* counter) {
  const int own = or_end_job(__func__, heddle::runtime::job).my_pe();
  heddle::host::nvshmem::put_value<uint64_t>(Site(__func__), counter, 0, own);
}
