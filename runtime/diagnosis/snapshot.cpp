#include "runtime/diagnosis/snapshot.hpp"

#include <algorithm>

#include "bootstrap/transport/wire.hpp"

namespace heddle::runtime::diagnosis {
namespace {

using bootstrap::Reader;
using bootstrap::Writer;

template <class T>
void write_list(Writer& writer, const std::vector<T>& list) {
  writer.value(static_cast<uint32_t>(list.size()));
  for (const T& item : list) writer.value(item);
}

template <class T>
std::vector<T> read_list(Reader& reader) {
  std::vector<T> list;
  for (auto left = reader.value<uint32_t>(); left > 0; --left) list.push_back(reader.value<T>());
  return list;
}

bool read_flag(Reader& reader) { return reader.value<uint8_t>() != 0; }

}  // namespace

std::chrono::milliseconds Snapshot::longest_wait() const {
  std::chrono::milliseconds longest = host_wait ? host_wait->waited : std::chrono::milliseconds{0};
  for (const KernelWait& wait : kernel_waits) {
    longest = std::max(longest, std::chrono::milliseconds{wait.report.waited_ms});
  }
  return longest;
}

std::string encode(const Snapshot& snapshot) {
  Writer writer;
  writer.value(snapshot.heap)
      .text(snapshot.host_call)
      .value(snapshot.open_host_calls)
      .value(snapshot.host_awaits)
      .value(snapshot.host_has_backlog)
      .value(snapshot.last_calls_known);
  write_list(writer.value(snapshot.gpu_drained), snapshot.last_calls);
  writer.value(static_cast<uint32_t>(snapshot.kernel_waits.size()));
  for (const KernelWait& wait : snapshot.kernel_waits) write_list(writer.value(wait.report), wait.members);
  writer.value(snapshot.host_wait.has_value());
  if (const auto& wait = snapshot.host_wait) {
    write_list(writer.text(wait->call).value(wait->waited), wait->members);
    write_list(writer, wait->awaited);
  }
  return writer.take();
}

Snapshot decode_snapshot(std::string_view bytes) {
  Reader reader(bytes);
  Snapshot snapshot;
  snapshot.heap = reader.value<uint64_t>();
  snapshot.host_call = reader.text();
  snapshot.open_host_calls = reader.value<int>();
  snapshot.host_awaits = reader.value<int>();
  snapshot.host_has_backlog = read_flag(reader);
  snapshot.last_calls_known = read_flag(reader);
  snapshot.gpu_drained = read_flag(reader);
  snapshot.last_calls = read_list<LastCall>(reader);
  for (auto left = reader.value<uint32_t>(); left > 0; --left) {
    snapshot.kernel_waits.push_back({reader.value<WaitReport>(), read_list<int>(reader)});
  }
  if (read_flag(reader)) {
    bootstrap::Waiting wait;
    wait.call = reader.text();
    wait.waited = reader.value<std::chrono::milliseconds>();
    wait.members = read_list<int>(reader);
    wait.awaited = read_list<int>(reader);
    snapshot.host_wait = std::move(wait);
  }
  return snapshot;
}

}  // namespace heddle::runtime::diagnosis
