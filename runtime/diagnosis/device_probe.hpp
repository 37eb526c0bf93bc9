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
/// Runs what `launch` enqueues on a new stream, and waits up to `limit` for it.
void run_aside(CUctx_st* context, void (*launch)(CUstream_st*), std::chrono::milliseconds limit);

}  // namespace heddle::runtime::diagnosis
