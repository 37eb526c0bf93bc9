// NVSHMEM's preview of calls that name their transport, and return a status where it cannot serve.
#pragma once

#include <heddle/nvshmem/constants.h>
#include <heddle/nvshmem/names.h>

#include <heddle/nvshmem/lent_transfers.cuh>
#include <heddle/nvshmem/ordering.cuh>
#include <heddle/rma/rma.cuh>

// NOLINTBEGIN(performance-enum-size, readability-identifier-naming): NVSHMEM's names
// clang-format off
namespace nvshmemx {
namespace addressing { struct Pointer {}; struct CFT {}; struct Auto {}; }
namespace transport_policy { struct Auto {}; struct SM {}; struct TMA {}; struct CE {}; struct Network {}; }
namespace memory_space { enum class source { shared, global, generic }; enum class dest { shared, global, generic }; }
enum class threadgroup { thread, warp, block };
}  // namespace nvshmemx
// clang-format on
// NOLINTEND(performance-enum-size, readability-identifier-naming)

namespace heddle::nvshmem {
// Each file has its own copy, because what these call depends on the file's routes.
namespace {

template <class Addressing, class Mover, nvshmemx::threadgroup kScope>
struct Transport {
  using Group = meta::conditional_t<kScope == nvshmemx::threadgroup::thread, Thread,
                                    meta::conditional_t<kScope == nvshmemx::threadgroup::warp, Warp, Block>>;
  static constexpr bool kPointers = meta::is_same_v<Addressing, nvshmemx::addressing::Pointer>;
  static constexpr bool kAnyAddress = meta::is_same_v<Addressing, nvshmemx::addressing::Auto>;
  static constexpr bool kThreads = meta::is_same_v<Mover, nvshmemx::transport_policy::SM>;
  static constexpr bool kEngine = meta::is_same_v<Mover, nvshmemx::transport_policy::TMA>;
  static constexpr bool kNetwork = meta::is_same_v<Mover, nvshmemx::transport_policy::Network>;
  static constexpr bool kEndpoints = kEngine && !kPointers && !kAnyAddress;
  static_assert(meta::is_same_v<Mover, nvshmemx::transport_policy::Auto> || kEngine ||
                    (kThreads && (kPointers || kAnyAddress)) || (kNetwork && kAnyAddress),
                "there is no such pair of addressing and transport policy");

  HEDDLE_DEVICE static bool exists() {
    detail::require_initialized();
    if constexpr (kEngine) return kFileLends<Group> && Loan::of_block() != nullptr;
    return !(kNetwork && (!FileRoutes::kNetwork || detail::state().network == nullptr));
  }

  HEDDLE_DEVICE static int status_of(const detail::Access& access, const void* local) {
    if (!exists()) return NVSHMEMX_ERROR_NOT_SUPPORTED;
    const bool moves = access.bytes != 0;
    if (!detail::is_valid(access) || (moves && local == nullptr) ||
        (kNetwork && moves &&
         (!instr::lies_in_global(detail::number_of(local)) || !detail::is_symmetric(access.symmetric()))))
      return NVSHMEMX_ERROR_INVALID_VALUE;
    if (kEngine && moves && !detail::is_symmetric(access.symmetric())) return NVSHMEMX_ERROR_INVALID_VALUE;
    const bool reaches = kEndpoints ? endpoint_covers(access.pe, access.symmetric(), access.bytes)
                                    : !(kEngine || (kPointers && kThreads)) || detail::is_mapped(access.pe);
    return reaches ? NVSHMEMX_SUCCESS : NVSHMEMX_ERROR_NOT_SUPPORTED;
  }
  template <abi::Kind kKind>
  HEDDLE_DEVICE static int status_of_copy(const void* dest, const void* source, uint64_t bytes, int pe) {
    const detail::Access access{kKind, Group::scope, 1, pe, dest, source, bytes};
    const int status = status_of(access, local_side(access));
    if (!kEngine || status != 0 || bytes == 0) return status;
    if (!kEndpoints && !is_in_16s(access)) return NVSHMEMX_ERROR_INVALID_VALUE;
    return engine_serves(Group{}, *Loan::of_block(), access) ? NVSHMEMX_SUCCESS
                                                             : NVSHMEMX_ERROR_NOT_SUPPORTED;
  }
  HEDDLE_DEVICE static int status_of_signal(const uint64_t* signal, int op, int pe) {
    const int status = status_of(detail::word_access(abi::Kind::signal, signal, pe), signal);
    return status == 0 && op != Signal::kSet && op != Signal::kAdd ? NVSHMEMX_ERROR_INVALID_VALUE : status;
  }

  template <abi::Kind kKind, class T>
  HEDDLE_DEVICE static int copy(T* dest, const T* source, size_t count, int pe, Stage stage) {
    const uint64_t bytes = detail::saturated_bytes(count, sizeof(T));
    if (const int status = status_of_copy<kKind>(dest, source, bytes, pe)) return status;
    if constexpr (kNetwork) {
      Group::sync();
      if constexpr (kKind == abi::Kind::get)
        detail::network::get(Group{}, pe, detail::offset_of(source), dest, bytes);
      if constexpr (kKind == abi::Kind::put)
        detail::network::put(Group{}, pe, detail::offset_of(dest), source, bytes);
      Group::sync();
    } else if constexpr (kEngine) {
      if (bytes != 0)
        move_by_engine(Group{}, Loan::of_block(), {kKind, Group::scope, 1, pe, dest, source, bytes},
                       kEndpoints, stage);
    } else if ((kPointers && kThreads) ||
               !moved_through_loan<kKind>(Group{}, dest, source, bytes, pe, stage)) {
      if constexpr (kKind == abi::Kind::get) heddle::get(Group{}, dest, source, count, pe);
      if constexpr (kKind == abi::Kind::put) heddle::put(Group{}, dest, source, count, pe);
    }
    return NVSHMEMX_SUCCESS;
  }

  /// Once for the group.
  HEDDLE_DEVICE static int signal(uint64_t* address, uint64_t value, int op, int pe) {
    if (const int status = status_of_signal(address, op, pe)) return status;
    Group::sync();
    if (Group::rank() == 0 && kNetwork) {
      detail::network::atomic(pe, address, op == Signal::kAdd ? Update::add : Update::set, sizeof value,
                              value, 0, false);
    } else if (Group::rank() == 0) {
      send_any_signal(Group{}, {address, value, static_cast<Signal::Op>(op)}, pe);
    }
    Group::sync();
    return NVSHMEMX_SUCCESS;
  }

  template <class T>
  HEDDLE_DEVICE static int put_signal(T* dest, const T* source, size_t count, uint64_t* address,
                                      uint64_t value, int op, int pe) {
    if (const int status = status_of_signal(address, op, pe)) return status;
    if (const int status = copy<abi::Kind::put>(dest, source, count, pe, Stage::delivered)) return status;
    if (Group::rank() == 0) heddle::fence();
    return signal(address, value, op, pe);
  }

  HEDDLE_DEVICE static int quiet() { return order(nvshmem::quiet<Group>); }
  /// A store to a mapped PE could overtake what was sent to it by the network.
  HEDDLE_DEVICE static int fence() { return kNetwork ? quiet() : order(nvshmem::fence<Group>); }
  HEDDLE_DEVICE static int flush() { return order(nvshmem::flush<Group>); }

 private:
  HEDDLE_DEVICE static int order(void (*function)(Group)) {
    if (!exists()) return NVSHMEMX_ERROR_NOT_SUPPORTED;
    function(Group{});
    return NVSHMEMX_SUCCESS;
  }
};

}  // namespace
}  // namespace heddle::nvshmem

// clang-format off
// A pointer tells its own memory space, so those that the caller names are not needed.
#define HEDDLE_POLICY_NAME(first, last, name, parameters, ...)                                            \
  template <HEDDLE_UNPACK first class Addressing, class Mover, nvshmemx::threadgroup kScope HEDDLE_UNPACK last> \
  static HEDDLE_DEVICE int name parameters {                                                              \
    return heddle::nvshmem::Transport<Addressing, Mover, kScope>::__VA_ARGS__;                            \
  }
#define HEDDLE_POLICY_COPY(name, from, to, ...)                                                           \
  HEDDLE_POLICY_NAME((class T,), (, nvshmemx::memory_space::source = nvshmemx::memory_space::source::from, \
                                  nvshmemx::memory_space::dest = nvshmemx::memory_space::dest::to), name, __VA_ARGS__)
#define HEDDLE_POLICY_COPIES(suffix, stage)                                                               \
  HEDDLE_POLICY_COPY(nvshmemx_put##suffix, generic, global, (T* dest, const T* source, size_t nelems, int pe), \
                     template copy<heddle::abi::Kind::put>(dest, source, nelems, pe, heddle::nvshmem::Stage::stage)) \
  HEDDLE_POLICY_COPY(nvshmemx_get##suffix, global, generic, (T* dest, const T* source, size_t nelems, int pe), \
                     template copy<heddle::abi::Kind::get>(dest, source, nelems, pe, heddle::nvshmem::Stage::stage)) \
  HEDDLE_POLICY_COPY(nvshmemx_put_signal##suffix, generic, global,                                        \
                     (T* dest, const T* source, size_t nelems, uint64_t* sig_addr, uint64_t signal, int sig_op, int pe), \
                     put_signal(dest, source, nelems, sig_addr, signal, sig_op, pe))

HEDDLE_POLICY_COPIES(, delivered)
HEDDLE_POLICY_COPIES(_nbi, started)
HEDDLE_POLICY_NAME((), (), nvshmemx_signal_op, (uint64_t* sig_addr, uint64_t signal, int sig_op, int pe),
                   signal(sig_addr, signal, sig_op, pe))
HEDDLE_POLICY_NAME((), (), nvshmemx_quiet, (), quiet())
HEDDLE_POLICY_NAME((), (), nvshmemx_fence, (), fence())
HEDDLE_POLICY_NAME((), (), nvshmemx_flush, (), flush())
HEDDLE_POLICY_NAME((), (, nvshmemx::memory_space::source = nvshmemx::memory_space::source::generic),
                   nvshmemx_rma_capability, (const void* remote, const void* local, size_t bytes, int pe),
                   template status_of_copy<heddle::abi::Kind::put>(remote, local, heddle::detail::saturated_bytes(bytes, 1), pe))
HEDDLE_POLICY_NAME((), (, nvshmemx::memory_space::dest),
                   nvshmemx_rma_capability, (const void* remote, const void* local, size_t bytes, int pe),
                   template status_of_copy<heddle::abi::Kind::get>(local, remote, heddle::detail::saturated_bytes(bytes, 1), pe))
// clang-format on
