// Results as a table, as CSV and as JSON.
#pragma once

#include <vector>

#include "perftest/case.hpp"

namespace heddle::perftest {

struct Machine {
  std::string device;
  bool emulated = false;
  int pes = 0;
};

std::string table_header();
std::string table_row(const Machine& machine, const Result& result);
std::string to_csv(const Machine& machine, const std::vector<Result>& results);
std::string to_json(const Machine& machine, const std::vector<Result>& results);

}  // namespace heddle::perftest
