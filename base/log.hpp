// Messages of the form "heddle: PE n: ...", each in one write so that PEs do not interleave.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <string_view>

namespace heddle::log {

enum class Level { error, warning, info, trace };

/// The PE that lines name. The control plane sets it; while it is negative, lines name none.
void set_pe(int pe);
/// Lines that are less urgent than `level` are dropped. The default is `warning`.
void set_level(Level level);
/// Appends info lines to `path`, in which %h and %p stand for the host and the process.
/// An empty path means stderr, where errors and warnings always go.
void set_file(std::string_view path);
/// For the last moments of the process: whatever anybody writes to stderr from now on is lost.
void discard_stderr();
[[nodiscard]] bool enabled(Level level);

void error(std::string_view message);
/// As `error`, on behalf of PE `pe`.
void error_of(int pe, std::string_view message);
void warning(std::string_view message);
void info(std::string_view message);

/// "PE 3" or "PEs 0-2, 5", cut short when it grows long.
[[nodiscard]] std::string name_pes(std::span<const int> pes);
/// "30 s" or "0.5 s".
[[nodiscard]] std::string name_seconds(std::chrono::milliseconds duration);

}  // namespace heddle::log
