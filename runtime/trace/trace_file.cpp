#include "runtime/trace/trace_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <heddle/abi/collectives.hpp>
#include <heddle/abi/types.hpp>
#include <system_error>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/diagnosis/calls.hpp"

namespace heddle::runtime::trace {
namespace {

constexpr std::array kCategories{"host", "stream", "graph", "kernel", "wait"};
constexpr std::array kRowNames{"host thread", "streams", "graphs", "in kernels", "waits in kernels"};
constexpr std::string_view kHeader = "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [";

/// Perfetto takes process 0 for the idle one.
int process_of(int pe) { return pe + 1; }

double microseconds(Nanoseconds time) { return static_cast<double>(time) / 1e3; }

std::string name_awaited(const abi::TraceEvent& wait) {
  switch (wait.awaited) {
    case abi::Awaited::value:
      return fmt::format("the variable at heap offset {}", wait.bytes);
    case abi::Awaited::blocks:
      return "the other blocks of a grid";
    case abi::Awaited::engine:
      return "the bulk or fabric engine";
    default:
      return wait.pe >= 0 ? fmt::format("PE {}", wait.pe) : "the network proxy";
  }
}

std::string arguments_of(const Event& event, Wait wait) {
  const abi::TraceEvent& call = event.call;
  std::string text = fmt::format("\"finished\": {}", event.finished);
  const auto number = [&](const char* key, auto value) { text += fmt::format(", \"{}\": {}", key, value); };
  const auto words = [&](const char* key, std::string_view value) { number(key, json_string(value)); };
  if (event.place == Place::kernel_wait) words("awaited", name_awaited(call));
  if (diagnosis::is_collective(call.kind)) {
    words("team", diagnosis::name_team(call.team));
    number("members", call.members);
    number("channel", call.channel);
    number("bytes", call.bytes);
    if (diagnosis::has_payload(call.kind)) words("type", abi::row_of(call.type).name);
    if (call.op != abi::Operator::none) words("op", diagnosis::name_of(call.op));
    if (abi::row_of(call.kind).has(abi::CollectiveRow::kRooted)) number("root", call.pe);
    if (event.place == Place::kernel) words("scope", diagnosis::name_of(call.scope));
    if (event.has_route) words("algorithm", diagnosis::name_of(call.algorithm));
  } else if (call.kind != abi::Kind::none && call.pe >= 0) {
    number("pe", call.pe);
    number("bytes", call.bytes);
  }
  if (event.has_route) words("route", diagnosis::name_of(call.route));
  if (wait.pe >= 0) {
    number("last_pe", wait.pe);
    number("waited_us", fmt::format("{:.3f}", microseconds(wait.length)));
  }
  return text;
}

[[noreturn]] void refuse_trace(const std::string& path, int error) {
  throw Error(Status::invalid_value,
              fmt::format("cannot write the trace to {}: {}. Give HEDDLE_TRACE a file that PE 0 may write.",
                          path, std::generic_category().message(error)));
}

}  // namespace

TraceFile::TraceFile(std::string path)
    : path_(std::move(path)),
      // Without blocking, or a pipe would wait for a reader.
      file_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NONBLOCK, 0644)),
      pending_(kHeader) {
  if (!file_) refuse_trace(path_, errno);
  flush();
}

void TraceFile::begin_entry() { pending_ += std::exchange(has_entries_, true) ? ",\n" : "\n"; }

void TraceFile::name_pe(int pe, const std::string& host) {
  begin_entry();
  pending_ += fmt::format(R"({{"ph": "M", "name": "process_name", "pid": {}, "args": {{"name": {}}}}})",
                          process_of(pe), json_string(fmt::format("PE {} on {}", pe, host)));
}

int TraceFile::row_for(int pe, const Event& event) {
  std::vector<Row>& rows = rows_[{pe, event.place, event.thread}];
  const bool nests = event.place == Place::host;
  auto row =
      std::ranges::find_if(rows, [&](const Row& one) { return nests || one.free_from <= event.start; });
  if (row == rows.end()) {
    row = rows.insert(row, {++last_row_, 0});
    begin_entry();
    pending_ += fmt::format(
        R"({{"ph": "M", "name": "thread_name", "pid": {}, "tid": {}, "args": {{"name": "{}{}"}}}})",
        process_of(pe), row->id, kRowNames.at(static_cast<size_t>(event.place)),
        nests ? fmt::format(" {}", event.thread) : "");
  }
  row->free_from = event.end;
  return row->id;
}

void TraceFile::begin_slice(int pe, int row, std::string_view name, std::string_view category,
                            Nanoseconds start, Nanoseconds length) {
  begin_entry();
  pending_ += fmt::format(
      R"({{"ph": "X", "name": {}, "cat": "{}", "pid": {}, "tid": {}, "ts": {:.3f}, "dur": {:.3f})",
      json_string(name), category, process_of(pe), row, microseconds(start - origin_), microseconds(length));
}

void TraceFile::add(int pe, const Event& event, Wait wait) {
  // Shorter waits would only double the file.
  constexpr Nanoseconds kShortestDrawn = 1000;
  const int row = row_for(pe, event);
  begin_slice(pe, row, name_of(event), kCategories.at(static_cast<size_t>(event.place)), event.start,
              event.end - event.start);
  pending_ += ", \"args\": {" + arguments_of(event, wait) + "}}";
  ++events_;
  if (wait.length < kShortestDrawn) return;
  begin_slice(pe, row, fmt::format("waiting for PE {}", wait.pe), "waiting", event.arrival, wait.length);
  pending_ += '}';
}

std::string TraceFile::footer() const {
  return fmt::format("\n], \"otherData\": {{\"dropped_events\": {}}}}}\n", dropped_);
}

bool TraceFile::write_at_end(std::string_view text) const {
  for (uint64_t at = written_; !text.empty();) {
    const ssize_t done = ::pwrite(file_.get(), text.data(), text.size(), static_cast<off_t>(at));
    if (done < 0 && errno != EINTR) return false;
    at += std::max<ssize_t>(done, 0);
    text.remove_prefix(std::max<ssize_t>(done, 0));
  }
  return true;
}

void TraceFile::flush() {
  const std::string entries = std::exchange(pending_, {});
  if (write_at_end(entries + footer())) {
    written_ += entries.size();
    return;
  }
  const int error = errno;
  if (::ftruncate(file_.get(), static_cast<off_t>(written_)) == 0 && written_ != 0)
    (void)write_at_end(footer());
  refuse_trace(path_, error);
}

}  // namespace heddle::runtime::trace
