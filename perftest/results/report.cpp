#include "perftest/results/report.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace heddle::perftest {
namespace {

struct Field {
  std::string_view key;
  std::string_view heading;  ///< empty: not in the table
  int width;                 ///< negative: text, set flush left
  std::string value;         ///< empty: there is none
};

std::string figure(double value, bool exists = true) { return exists ? fmt::format("{:.3f}", value) : ""; }
std::string text(std::string_view name) { return name == "-" ? "" : std::string(name); }

std::vector<Field> fields_of(const Machine& machine, const Result& result) {
  const Case& row = result.row;
  const bool moves = has_payload(row.operation) && result.mean > 0;
  const auto rate = [&](double amount) { return amount / result.mean; };
  return {
      {"operation", "operation", -15, text(name(row.operation))},
      {"scope", "scope", -6, text(name(row.scope))},
      {"type", "type", -8, text(name(row.type))},
      {"op", "op", -4, text(name(row.op))},
      {"pes", "", 0, std::to_string(machine.pes)},
      {"count", "", 0, std::to_string(row.count)},
      {"bytes", "bytes", 9, std::to_string(row.bytes())},
      {"route", "route", -8, text(name(result.route))},
      {"algorithm", "algorithm", -9, result.algorithm ? text(name(*result.algorithm)) : ""},
      {"iterations", "", 0, std::to_string(result.calls)},
      {"mean_us", "mean us", 9, figure(result.mean)},
      {"median_us", "median", 9, figure(result.median)},
      {"p99_us", "p99", 9, figure(result.p99)},
      {"algbw_gbs", "alg GB/s", 8,
       figure(rate(static_cast<double>(row.total_bytes(machine.pes))) / 1e3, moves)},
      {"busbw_gbs", "bus GB/s", 8, figure(rate(row.bus_bytes(machine.pes)) / 1e3, moves)},
      {"messages_per_us", "msg/us", 8,
       figure(rate(static_cast<double>(row.count)), moves && moves_words(row.operation))},
      {"limit_us", "", 0, figure(result.limit, result.limit > 0)},
      {"over_limit", "x limit", 7, result.limit > 0 ? fmt::format("{:.2f}", result.mean / result.limit) : ""},
      {"wrong", "", 0, std::to_string(result.wrong)},
      {"check", "check", -1, result.wrong == 0 ? "ok" : "WRONG"},
      {"device", "", -1, machine.device},
      {"emulated", "", 0, machine.emulated ? "true" : "false"},
      {"hidden", "", 0, row.hidden != 0 ? std::to_string(row.hidden) : ""}};
}

template <class Show>
std::string joined(const std::vector<Field>& fields, std::string_view separator, Show show) {
  std::string line;
  for (const Field& field : fields) line.append(&field == fields.data() ? "" : separator).append(show(field));
  return line;
}

std::string table_line(std::vector<Field> fields, bool headings) {
  std::erase_if(fields, [](const Field& field) { return field.heading.empty(); });
  return joined(fields, " ",
                [&](const Field& field) {
                  const std::string_view shown = headings              ? field.heading
                                                 : field.value.empty() ? "-"
                                                                       : field.value.c_str();
                  return field.width < 0 ? fmt::format("{:<{}}", shown, -field.width)
                                         : fmt::format("{:>{}}", shown, field.width);
                }) +
         "\n";
}

std::string csv_cell(const Field& field) {
  // A spreadsheet would run text that starts like a formula.
  const std::string cell = (field.value.find_first_of("=+-@\t\r") == 0 ? "'" : "") + field.value;
  if (cell.find_first_of(",\"\r\n") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

std::string json_member(const Field& field) {
  if (field.value.empty()) return fmt::format("\"{}\": null", field.key);
  if (field.width >= 0) return fmt::format("\"{}\": {}", field.key, field.value);
  return fmt::format("\"{}\": {}", field.key, json_string(field.value));
}

}  // namespace

std::string table_header() { return table_line(fields_of({.device = "", .pes = 1}, {}), true); }

std::string table_row(const Machine& machine, const Result& result) {
  return table_line(fields_of(machine, result), false);
}

std::string to_csv(const Machine& machine, const std::vector<Result>& results) {
  std::string csv = joined(fields_of(machine, {}), ",", [](const Field& field) { return field.key; }) + "\n";
  for (const Result& result : results) csv += joined(fields_of(machine, result), ",", csv_cell) + "\n";
  return csv;
}

std::string to_json(const Machine& machine, const std::vector<Result>& results) {
  std::string json = "[";
  for (const Result& result : results) {
    json.append(json.size() == 1 ? "\n  {" : ",\n  {");
    json.append(joined(fields_of(machine, result), ", ", json_member)).append("}");
  }
  return json + "\n]\n";
}

}  // namespace heddle::perftest
