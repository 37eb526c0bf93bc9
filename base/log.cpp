#include "base/log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <system_error>

namespace heddle::log {
namespace {

std::atomic<int> this_pe{-1};
std::atomic<Level> threshold{Level::warning};
std::atomic<int> detail_file{STDERR_FILENO};

/// False if the file takes no more.
bool write_line(int fd, int pe, std::string_view label, std::string_view message) {
  std::string line = "heddle: ";
  if (pe >= 0) line += "PE " + std::to_string(pe) + ": ";
  line.append(label).append(message);
  if (line.back() != '\n') line += '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t written = ::write(fd, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) rest.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

std::string last_error() { return std::generic_category().message(errno); }

void write_detail(std::string_view message) {
  const int fd = detail_file;
  if (write_line(fd, this_pe, "", message) || fd == STDERR_FILENO) return;
  const std::string cause = last_error();
  // The file stays open, since another thread may be about to write to it.
  if (detail_file.exchange(STDERR_FILENO) == fd)
    warning("cannot write the log file: " + cause + ". Logging to stderr.");
  write_line(STDERR_FILENO, this_pe, "", message);
}

std::string expand(std::string_view pattern) {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  std::string path;
  while (!pattern.empty()) {
    const bool is_host = pattern.starts_with("%h");
    if (is_host || pattern.starts_with("%p")) {
      path += is_host ? host.data() : std::to_string(::getpid());
      pattern.remove_prefix(2);
    } else {
      path += pattern.front();
      pattern.remove_prefix(1);
    }
  }
  return path;
}

}  // namespace

void set_pe(int pe) { this_pe = pe; }
void set_level(Level level) { threshold = level; }
bool enabled(Level level) { return level <= threshold; }

void set_file(std::string_view path) {
  int fd = STDERR_FILENO;
  if (!path.empty()) fd = ::open(expand(path).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
  if (fd < 0) {
    const std::string cause = last_error();
    warning("cannot open the log file " + expand(path) + ": " + cause + ". Logging to stderr.");
    fd = STDERR_FILENO;
  }
  const int previous = detail_file.exchange(fd);
  if (previous != STDERR_FILENO) ::close(previous);
}

void discard_stderr() { ::dup2(::open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO); }

void error(std::string_view message) { error_of(this_pe, message); }
void error_of(int pe, std::string_view message) { write_line(STDERR_FILENO, pe, "", message); }

void warning(std::string_view message) {
  if (enabled(Level::warning)) write_line(STDERR_FILENO, this_pe, "warning: ", message);
}

void info(std::string_view message) {
  if (enabled(Level::info)) write_detail(message);
}

std::string name_pes(std::span<const int> pes) {
  constexpr size_t kLongest = 80;
  if (pes.empty()) return "no PE";
  std::string text = pes.size() == 1 ? "PE " : "PEs ";
  for (size_t first = 0; first < pes.size();) {
    if (text.size() > kLongest) return text + " and " + std::to_string(pes.size() - first) + " more";
    size_t last = first;
    while (last + 1 < pes.size() && pes[last + 1] == pes[last] + 1) ++last;
    if (last == first + 1) last = first;
    if (first > 0) text += ", ";
    text += std::to_string(pes[first]);
    if (last > first) text += "-" + std::to_string(pes[last]);
    first = last + 1;
  }
  return text;
}

std::string name_seconds(std::chrono::milliseconds duration) {
  const auto tenths = duration.count() / 100;
  return std::to_string(tenths / 10) + (tenths % 10 != 0 ? "." + std::to_string(tenths % 10) : "") + " s";
}

}  // namespace heddle::log
