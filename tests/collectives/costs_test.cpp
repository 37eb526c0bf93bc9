// Holds the collectives to the tables of docs/costs.md. A job counts the rows of one route and one algorithm,
// which HEDDLE_TEST_ROUTE and HEDDLE_ALGORITHM name, and of those the columns for its number of PEs.
#include <algorithm>
#include <fstream>
#include <iomanip>
#include <map>
#include <sstream>

#include "tests/collectives/costs_kernels.hpp"
#include "tests/collectives/counting.hpp"

namespace heddle::test {
namespace {

using Numbers = std::vector<int64_t>;
/// From a column's title to its cell.
using Row = std::map<std::string, std::string>;

std::vector<std::string> cells_of(const std::string& line) {
  std::vector<std::string> cells;
  std::istringstream rest(line.substr(1));
  for (std::string cell; std::getline(rest >> std::ws, cell, '|');)
    cells.push_back(cell.substr(0, cell.find_last_not_of(' ') + 1));
  return cells;
}

std::vector<Row> published_rows() {
  std::vector<Row> rows;
  std::vector<std::string> titles;
  std::ifstream page(variable("HEDDLE_TEST_COSTS_PAGE"));
  for (std::string line; std::getline(page, line);) {
    if (!line.starts_with('|')) {
      titles.clear();
    } else if (titles.empty()) {
      titles = cells_of(line);
    } else {
      const std::vector<std::string> cells = cells_of(line);
      Row& row = rows.emplace_back();
      for (size_t i = 0; i < std::min(titles.size(), cells.size()); ++i) row[titles[i]] = cells[i];
    }
  }
  return rows;
}

/// What this PE did in one call.
struct Counts {
  explicit Counts(const Case& c) {
    const CountedCall call(c);
    const abi::Network* network = state_of_kernels().network;
    abi::Position position = network != nullptr ? network->reserved : 0;
    call.make();
    series = emulator::take_series();
    for (int device = 0; device < nvshmem_n_pes(); ++device) {
      const auto sent = static_cast<int64_t>(emulator::traffic({.from = device}));
      link_bytes.insert(link_bytes.end(), {sent, static_cast<int64_t>(emulator::traffic({.to = device}))});
      loads = loads || (device != nvshmem_my_pe() && sent != 0);
    }
    while (network != nullptr && position != network->reserved) {
      const abi::Request request = abi::request_of(state_of_kernels().ring->entry_at(position).request);
      position += request.units;
      meetings += request.opcode == abi::Opcode::arrive ? 1 : 0;
      const bool only_takes = request.opcode == abi::Opcode::relay && request.bytes == 0;
      if (request.opcode == abi::Opcode::hold || request.opcode == abi::Opcode::arrive || only_takes)
        continue;
      ++requests;
      network_bytes += request.bytes;
    }
  }

  emulator::Series series;
  bool loads = false;
  Numbers link_bytes;  ///< each direction of each PE's link
  int64_t meetings = 0;
  int64_t requests = 0;
  int64_t network_bytes = 0;
};

/// A call, and one of twice the size. Their difference is the payload's cost, without that of flags.
struct TwoCalls {
  TwoCalls(Kind kind, Form form)
      : bytes(bytes_for(kind)), once(of(kind, form, bytes)), twice(of(kind, form, 2 * bytes)) {}

  /// Is short on the network, fits one round at 72 PEs, or gives each member a whole slice.
  static size_t bytes_for(Kind kind) {
    if (kind == Kind::barrier) return 0;
    const std::string algorithm = variable("HEDDLE_ALGORITHM");
    if (algorithm == "auto") return 64;
    if (algorithm == "one_shot" || (kind != Kind::reduce && kind != Kind::broadcast)) return 512;
    const bool root_has_none =
        kind == Kind::broadcast && algorithm == "direct" && variable("HEDDLE_TEST_ROUTE") == "peer";
    return size_t{128} * (nvshmem_n_pes() - (root_has_none ? 1 : 0));
  }
  static Case of(Kind kind, Form form, size_t bytes) {
    // With fewer threads, one shot would take a message in several turns.
    Case c{.kind = kind, .form = form, .count = bytes / sizeof(float), .root = 1, .threads = 256};
    if (variable("HEDDLE_ALGORITHM") == "pull") c.kernel = pull_kernel();
    return c;
  }

  /// The largest sum over the PEs, for each byte of the message.
  [[nodiscard]] std::string most_per_byte(const Numbers& of_once, Numbers of_twice) const {
    for (size_t i = 0; i < of_twice.size(); ++i) of_twice[i] -= of_once[i];
    const int64_t most = std::ranges::max(over_all_pes(of_twice, nvshmem_int64_sum_reduce));
    std::ostringstream text;
    text << std::setprecision(most < 1000 * static_cast<int64_t>(bytes) ? 3 : 6)
         << (bytes == 0 ? 0 : static_cast<double>(most) / static_cast<double>(bytes));
    return text.str();
  }

  size_t bytes;
  Counts once;
  Counts twice;
};

class Costs : public testing::Test {
  void SetUp() override {
    if (variable("HEDDLE_TEST_COSTS_PAGE").empty()) GTEST_SKIP() << "needs a job of its own";
  }

  // A failure ends the job, so all rows are told at once.
  void TearDown() override {
    EXPECT_TRUE(differing_.empty()) << "The page differs from these:\n" << differing_;
  }

  std::string differing_;

 protected:
  /// The page has one row with these `keys`, and it holds what was `counted`.
  void expect_published(const Row& keys, const Row& counted) {
    if (nvshmem_my_pe() != 0) return;
    std::vector<Row> rows = published_rows();
    std::erase_if(rows, [&](const Row& row) { return !std::ranges::includes(row, keys); });
    if (rows.size() != 1 || !std::ranges::includes(rows[0], counted))
      differing_ += "counted " + testing::PrintToString(keys) + ": " + testing::PrintToString(counted) + "\n";
  }

  [[nodiscard]] std::vector<Kind> kinds() const {
    if (algorithm == "two_shot") return {Kind::reduce, Kind::broadcast};
    std::vector<Kind> all(std::begin(kDataKinds), std::end(kDataKinds));
    if (algorithm == "direct") all.push_back(Kind::barrier);
    return all;
  }

  const std::string route = variable("HEDDLE_TEST_ROUTE");
  const std::string algorithm = variable("HEDDLE_ALGORITHM");
  const std::string pes = std::to_string(nvshmem_n_pes());
};

TEST_F(Costs, OnLinks) {
  for (const Kind kind : kinds()) {
    for (const Form form : {Form::block, Form::stream}) {
      if (form == Form::stream && algorithm == "pull") continue;
      const TwoCalls calls(kind, form);
      const emulator::Series& series = calls.once.series;
      const Numbers most = over_all_pes(
          Numbers{series.waits + (calls.once.loads ? 2 : 0), series.releases, series.proxy_fences},
          nvshmem_int64_max_reduce);
      expect_published(
          {{"Route", route}, {"Algorithm", algorithm}, {"Collective", name_of(kind)}},
          {{"Crossings", std::to_string(most[0])},
           {form == Form::block ? "Fences, block" : "Fences, stream",
            std::to_string(most[1]) + (most[2] != 0 ? " + " + std::to_string(most[2]) : "")},
           {"Bytes, " + pes, calls.most_per_byte(calls.once.link_bytes, calls.twice.link_bytes)}});
    }
  }
}

TEST_F(Costs, InPolls) {
  const auto count = [&](Form form, const char* group, Kind kind, size_t bytes) {
    const Counts counts(
        {.kind = kind, .form = form, .count = bytes / sizeof(float), .root = 1, .threads = 512});
    const Numbers most = over_all_pes(Numbers{counts.series.polls}, nvshmem_int64_max_reduce);
    expect_published({{"Called by", group}, {"Collective", name_of(kind)}, {"Bytes", std::to_string(bytes)}},
                     {{"Polls, " + pes, std::to_string(most[0])}});
  };
  for (const size_t bytes : {16, 1 << 10, 16 << 10}) count(Form::stream, "stream", Kind::reduce, bytes);
  for (const size_t bytes : {1 << 10, 16 << 10}) count(Form::stream, "stream", Kind::broadcast, bytes);
  for (const Kind kind : {Kind::reducescatter, Kind::fcollect, Kind::alltoall}) {
    count(Form::stream, "stream", kind, 1 << 10);
    count(Form::block, "block", kind, 512);
  }
  for (const size_t bytes : {16, 512, 16 << 10}) count(Form::block, "block", Kind::reduce, bytes);
  for (const size_t bytes : {16, 32}) count(Form::warp, "warp", Kind::reduce, bytes);
}

TEST_F(Costs, OnTheNetwork) {
  for (const Kind kind : kinds()) {
    const TwoCalls calls(kind, Form::stream);
    const Numbers most =
        over_all_pes(Numbers{calls.once.meetings, calls.once.requests}, nvshmem_int64_max_reduce);
    expect_published(
        {{algorithm == "auto" ? "In a shot" : "In two levels", name_of(kind)}},
        {{"Meetings, " + pes, std::to_string(most[0])},
         {"Requests, " + pes, std::to_string(most[1])},
         {"Bytes, " + pes, calls.most_per_byte({calls.once.network_bytes}, {calls.twice.network_bytes})}});
  }
}

}  // namespace
}  // namespace heddle::test
