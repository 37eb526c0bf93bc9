// Driver calls on behalf of the monitor thread. Any of them can block behind a kernel that waits for ever,
// so each runs on a thread of its own.
#pragma once

#include <chrono>
#include <future>
#include <heddle/abi/state.hpp>
#include <optional>
#include <vector>

#include "runtime/diagnosis/snapshot.hpp"

struct CUctx_st;
struct CUstream_st;

namespace heddle::runtime::diagnosis {

using LastCalls = std::shared_future<std::optional<std::vector<LastCall>>>;

/// Starts to read the first `teams` entries of the device's team table. With `drain`, it first waits for
/// all work on the GPU. The result is empty on failure.
LastCalls read_last_calls(CUctx_st* context, const abi::TeamState* table, int teams, bool drain);

enum class GpuState : uint8_t { busy, idle, failed };

/// Waits up to `limit` for the work in `context`. A failed context runs nothing any more.
GpuState await_kernels(CUctx_st* context, std::chrono::milliseconds limit);
/// Runs what `launch` enqueues on a new stream. The result is ready when that has ended.
std::future<void> run_aside(CUctx_st* context, void (*launch)(CUstream_st*));

}  // namespace heddle::runtime::diagnosis
