// The trace in Chrome's JSON format, which Perfetto opens. It is whole after every `flush`.
#pragma once

#include "base/descriptor.hpp"
#include "runtime/trace/timeline.hpp"

namespace heddle::runtime::trace {

class TraceFile {
 public:
  /// Replaces what `path` holds. Throws Error.
  explicit TraceFile(std::string path);

  void name_pe(int pe, const std::string& host);
  void add(int pe, const Event& event, Wait wait);
  void count_dropped(uint64_t events) { dropped_ += events; }
  /// Throws Error, and the file then stays as it was.
  void flush();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] uint64_t events() const { return events_; }
  [[nodiscard]] uint64_t dropped() const { return dropped_; }

 private:
  /// Events on one row must not overlap, unless they nest.
  struct Row {
    int id;
    Nanoseconds free_from;
  };

  int row_for(int pe, const Event& event);
  void begin_entry();
  void begin_slice(int pe, int row, std::string_view name, std::string_view category, Nanoseconds start,
                   Nanoseconds length);
  [[nodiscard]] std::string footer() const;
  [[nodiscard]] bool write_at_end(std::string_view text) const;

  std::string path_;
  Descriptor file_;
  Nanoseconds origin_ = now();
  uint64_t written_ = 0;  ///< bytes before the footer
  std::string pending_;
  bool has_entries_ = false;
  uint64_t events_ = 0;
  uint64_t dropped_ = 0;
  std::map<std::tuple<int, Place, int>, std::vector<Row>> rows_;  ///< by PE, place and thread
  int last_row_ = abi::kMaxPes;  ///< so that no row has the number of a PE's process
};

}  // namespace heddle::runtime::trace
