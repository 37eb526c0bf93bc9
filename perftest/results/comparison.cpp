#include "perftest/results/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace heddle::perftest {
namespace {

constexpr size_t kLeastColumnWidth = 10;

std::string heading_of(const RouteTimes& column) {
  return column.algorithm.empty() ? column.route : column.route + "/" + column.algorithm;
}

/// The last place of a cell is for its mark.
std::string cell_in(const RouteTimes& column, const std::string& text, char mark = ' ') {
  return fmt::format(" {:>{}}{}", text, std::max(kLeastColumnWidth, heading_of(column).size()), mark);
}

std::string time_cell(const RouteTimes& column, const Result& result) {
  if (result.wrong != 0) return cell_in(column, "WRONG");
  const bool took_another = column.route != "auto" && column.route != name(result.route);
  return cell_in(column, fmt::format("{:.2f}", result.mean), took_another ? '*' : ' ');
}

std::string verdict_on_auto(const std::vector<RouteTimes>& columns, size_t row) {
  const Result& chosen = columns.front().results[row];
  std::optional<double> least;
  for (const RouteTimes& column : columns) {
    const Result& result = column.results[row];
    if (column.route != "auto" && result.wrong == 0)
      least = std::min(least.value_or(result.mean), result.mean);
  }
  const bool compares = chosen.wrong == 0 && least > 0;
  return fmt::format(" {:<9} {:>9}", name(chosen.route),
                     compares ? fmt::format("{:.2f}", chosen.mean / least.value_or(1)) : "-");
}

}  // namespace

std::string comparison_table(const std::vector<RouteTimes>& columns) {
  if (columns.empty()) return {};
  const bool has_auto = columns.front().route == "auto";
  const auto label = [](std::string_view operation, std::string_view scope, const auto& bytes) {
    return fmt::format("{:<13} {:<6} {:>9}", operation, scope, bytes);
  };
  std::string table = label("operation", "scope", "bytes");
  for (const RouteTimes& column : columns) table += cell_in(column, heading_of(column));
  table += has_auto ? " auto took auto/best\n" : "\n";
  for (size_t row = 0; row < columns.front().results.size(); ++row) {
    const Case& call = columns.front().results[row].row;
    table += label(name(call.operation), name(call.scope), call.bytes());
    for (const RouteTimes& column : columns) table += time_cell(column, column.results[row]);
    table += (has_auto ? verdict_on_auto(columns, row) : "") + "\n";
  }
  return table;
}

}  // namespace heddle::perftest
