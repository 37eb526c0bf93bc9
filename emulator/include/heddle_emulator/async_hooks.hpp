// What the instruction wrappers call in place of `mbarrier.*`, `cp.*async.bulk`, `fabric.*` and their fences.
// Shared memory is passed as an ordinary pointer. Operations finish late and out of order: they read their
// source and write their destination at any time between the issue (or submit) and the wait.
#pragma once

#include <cstdint>
#include <heddle_emulator/memory_hooks.hpp>
#include <heddle_emulator/operands.hpp>

namespace heddle::emulator {

enum class BarrierLayout : uint8_t { v0, v1 };  ///< fabric operations need v1

/// `failed` and `code` are the fabric's error report for the whole phase, and hold only when `done`.
struct PhaseResult {
  bool done;
  bool failed;
  uint8_t code;
};

void mbarrier_init(uint64_t* barrier, uint32_t arrivals, BarrierLayout layout);
void mbarrier_invalidate(uint64_t* barrier);
/// `mbarrier.expect_tx`.
void mbarrier_expect(uint64_t* barrier, uint32_t transactions);
/// `mbarrier.arrive.expect_tx`, or a plain arrive when `transactions` is 0.
void mbarrier_arrive(uint64_t* barrier, uint32_t transactions);
/// `mbarrier.try_wait.parity`. The caller yields between tries.
PhaseResult mbarrier_try_wait(uint64_t* barrier, uint32_t parity);

/// `cp.async.bulk.shared.global`: completes `bytes` transactions.
void bulk_load(void* shared, const void* global, uint32_t bytes, uint64_t* barrier);
/// `cp.async.bulk.global.shared::cta.bulk_group`.
void bulk_store(void* global, const void* shared, uint32_t bytes);
/// `cp.reduce.async.bulk.global.shared::cta.bulk_group`.
void bulk_reduce(void* global, const void* shared, uint32_t bytes, Element element, Reduction reduction);
void bulk_commit_group();
/// `cp.async.bulk.wait_group{.read} pending`.
void bulk_wait_group(uint32_t pending, bool reads_only);

/// `[le, off]`, and whether the instruction says `.multimem`.
struct FabricAddress {
  uint32_t endpoint;
  uint64_t offset;
  bool multimem;
};

/// As `counter`: the instruction has no `.counted::bytes`.
inline constexpr uint64_t kUncounted = ~uint64_t{0};

/// `fabric.try_put`; a mask other than 0xffff is `.cp_mask`. Completes `bytes / 16` transactions.
void fabric_put(FabricAddress to, const void* shared, uint32_t bytes, uint64_t* barrier,
                uint16_t mask = 0xffff, uint64_t counter = kUncounted);
/// `fabric.try_red`. Completes `bytes / 16` transactions.
void fabric_reduce(FabricAddress to, const void* shared, uint32_t bytes, uint64_t* barrier, Element element,
                   Reduction reduction, uint64_t counter = kUncounted);
/// `fabric.try_get`. Completes `bytes` transactions.
void fabric_get(void* shared, FabricAddress from, uint32_t bytes, uint64_t* barrier);
/// `fabric.try_pullred`, called by all 32 lanes of a warp alike. Completes `bytes` transactions in all.
void fabric_pull_reduce(void* shared, FabricAddress from, uint32_t bytes, uint64_t* barrier, Element element,
                        Reduction reduction, Accumulate accumulate);
/// `fabric.try_atom` on a word of 4 or 8 bytes. Completes one transaction.
void fabric_atomic(Atomic op, FabricAddress word, uint32_t bytes, void* old, const void* operand,
                   uint64_t* barrier);
/// `fabric.submit{.op_restrict::fetching}`.
void fabric_submit(bool fetching_only);
/// `fabric.wait.sync_restrict::reads`.
void fabric_wait_reads();

enum class Proxy : uint8_t { generic, fabric };
enum class AsyncSpace : uint8_t { all, shared, global };

/// `fence.proxy.TO::FROM.alias.{acquire,release}.sys`.
void fence_proxy(Proxy to, Proxy from, Order order);
/// `fence.proxy.async{.shared::cta,.global}`.
void fence_proxy_async(AsyncSpace space);

}  // namespace heddle::emulator
