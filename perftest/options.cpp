#include "perftest/options.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <filesystem>
#include <heddle/abi/norm_rows.hpp>
#include <map>
#include <span>

#include "base/quantities.hpp"

namespace heddle::perftest {
namespace {

using Names = std::span<const std::string_view>;
using Words = std::vector<std::string>;

constexpr uint64_t kLargestSize = uint64_t{64} << 30;
constexpr uint64_t kLargestStaging = 224 << 10;
constexpr std::array<std::string_view, 6> kRouteChoices{"auto",   "peer", "multimem",
                                                        "fabric", "bulk", "network"};
constexpr std::array<std::string_view, 5> kAlgorithmChoices{"auto", "one_shot", "two_shot", "direct", "pull"};
constexpr auto kTypeNames = [] {
  std::array<std::string_view, kTypeCount> names;
  for (size_t type = 0; type < kTypeCount; ++type) names[type] = name(static_cast<abi::Type>(type));
  return names;
}();

/// Neither file need exist. An empty name is standard output.
bool is_same_place(const std::string& a, const std::string& b) {
  namespace files = std::filesystem;
  if (a.empty() || b.empty() || a == b) return a == b;
  std::error_code unreadable;  // opening the file will say so
  const files::path first = files::weakly_canonical(files::absolute(a), unreadable);
  return files::equivalent(a, b, unreadable) ||
         (!first.empty() && first == files::weakly_canonical(files::absolute(b), unreadable));
}

/// The command line as typed.
struct Texts {
  Words operations{"collectives"}, scopes{"block"}, types{"float"}, ops{"sum"}, routes{}, algorithms{};
  std::string first = "8", last{}, staging = "0";
  double factor = 2;
  int hidden = kUsualHidden;
  bool validate = false, tune = false;
};

std::string listed(Names names) {
  std::string text;
  for (const std::string_view name : names) {
    if (name != "-") text.append(text.empty() ? "" : ", ").append(name);
  }
  return text;
}

/// The names that a word stands for, if it is a common other spelling or names several.
Words spelt_out(std::string word) {
  std::ranges::replace(word, '-', '_');
  static const std::map<std::string, Words> kSpellings{
      {"collectives", Words(kOperationNames.begin(), kOperationNames.begin() + 7)},
      {"p2p", Words(kOperationNames.begin() + 7, kOperationNames.begin() + 13)},
      {"fused", Words(kOperationNames.begin() + 13, kOperationNames.end())},
      {"allreduce", {"reduce"}},
      {"all_reduce", {"reduce"}},
      {"allgather", {"fcollect"}},
      {"all_gather", {"fcollect"}},
      {"reduce_scatter", {"reducescatter"}},
      {"bcast", {"broadcast"}},
      {"int", {"int32"}},
      {"uint", {"uint32"}},
      {"long", {"int64"}},
      {"fp16", {"half"}},
      {"f16", {"half"}},
      {"bf16", {"bfloat16"}},
      {"fp32", {"float"}},
      {"f32", {"float"}},
      {"float32", {"float"}},
      {"fp64", {"double"}},
      {"f64", {"double"}},
      {"float64", {"double"}}};
  const auto found = kSpellings.find(word);
  return found == kSpellings.end() ? Words{word} : found->second;
}

/// The index in `names` of each of the words, once.
template <class Index>
std::vector<Index> choose(const std::string& option, const Words& words, Names names) {
  std::vector<Index> chosen;
  for (const std::string& typed : words) {
    for (const std::string& word : spelt_out(normalised(typed))) {
      bool known = false;
      for (size_t i = 0; i < names.size(); ++i) {
        if (names[i] != word && (word != "all" || names[i] == "-" || names[i] == "auto")) continue;
        known = true;
        if (std::ranges::count(chosen, static_cast<Index>(i)) == 0) chosen.push_back(static_cast<Index>(i));
      }
      if (!known)
        throw std::invalid_argument(option + " takes all, " + listed(names) + "; not '" + typed + "'");
    }
  }
  return chosen;
}

Words choose_names(const std::string& option, const Words& words, Names names) {
  Words chosen;
  for (const size_t index : choose<size_t>(option, words, names)) chosen.emplace_back(names[index]);
  return chosen;
}

uint64_t size_of(const std::string& option, const std::string& text, uint64_t largest) {
  const std::optional<uint64_t> bytes = parse_size(text);
  if (!bytes || *bytes > largest) {
    throw std::invalid_argument(option + " takes a size such as 512 or 16K, up to " + format_size(largest) +
                                "; not '" + text + "'");
  }
  return *bytes;
}

Sweep sweep_of(const Texts& texts, uint64_t usual_last) {
  const uint64_t first = size_of("--minbytes", texts.first, kLargestSize);
  const uint64_t last =
      texts.last.empty() ? std::max(first, usual_last) : size_of("--maxbytes", texts.last, kLargestSize);
  if (first > last) throw std::invalid_argument("--minbytes is above --maxbytes");
  if (!(texts.factor >= 1.01 && texts.factor <= 1 << 20)) {
    throw std::invalid_argument("--stepfactor takes a number from 1.01 to 1048576");
  }
  return {choose<Operation>("--collective", texts.operations, kOperationNames),
          choose<Scope>("--scope", texts.scopes, kScopeNames),
          choose<abi::Type>("--datatype", texts.types, kTypeNames),
          choose<abi::Operator>("--op", texts.ops, kOperatorNames),
          sizes_between(first, last, texts.factor),
          texts.hidden};
}

void add_cases(Options& options, const Texts& texts, uint64_t usual_last) {
  for (const Case& row : cases_of(sweep_of(texts, usual_last))) {
    if (std::ranges::count(options.cases, row) == 0) options.cases.push_back(row);
  }
}

/// Where the usual scope and type do not exist for them, the fused operations have defaults of their own.
void add_fused_cases(Options& options, Texts texts, bool lacks_scopes, bool lacks_types) {
  if (lacks_scopes) texts.scopes = {"stream", "graph"};
  if (lacks_types) texts.types = {"bfloat16"};
  for (const Case& row : cases_of(sweep_of(texts, 1 << 20))) {
    if (is_fused(row.operation) && std::ranges::count(options.cases, row) == 0) options.cases.push_back(row);
  }
}

/// Every call but the fused ones, on both sides of each crossover; every type but fp8 on a stream.
void plan_validation(Options& options) {
  options.every_route = options.routes.empty();
  options.changing = true;
  const Words bulk{"collectives", "put", "get", "put_bandwidth", "put_signal"};
  const Words wide{"block", "grid", "stream", "graph"};
  add_cases(options, {.operations{"all"}, .scopes{"warp", "block"}, .first = "12", .factor = 37}, 1 << 10);
  add_cases(options, {.operations = bulk, .scopes{"warp"}, .first = "12", .factor = 37}, 20 << 10);
  add_cases(options, {.operations = bulk, .scopes = wide, .first = "12", .factor = 37}, 1 << 20);
  add_cases(options, {.operations{"reduce"}, .scopes{"stream"}, .types{"all"}, .ops{"all"}, .first = "136K"},
            0);

  options.compared = cases_of(sweep_of({.first = "16", .factor = 64}, 64 << 10));
  for (const Case& row : cases_of(sweep_of({.scopes{"graph"}, .first = "16", .factor = 64}, 4 << 20)))
    options.compared.push_back(row);
}

void plan_tuning(Options& options, Texts texts) {
  options.changing = true;
  options.algorithms = {"one_shot", "two_shot", "direct", "pull"};
  texts.operations = {"alltoall", "broadcast", "fcollect", "reduce", "reducescatter"};
  texts.first = "16";
  const uint64_t cap = texts.last.empty() ? kLargestSize : size_of("--maxbytes", texts.last, kLargestSize);
  for (const auto& [scope, last] : {std::pair{"thread", 4 << 10},
                                    {"warp", 64 << 10},
                                    {"block", 512 << 10},
                                    {"graph", 4 << 20},
                                    {"stream", 4 << 20}}) {
    texts.scopes = {scope};
    texts.last = std::to_string(std::min<uint64_t>(cap, last));
    add_cases(options, texts, 0);
  }
}

}  // namespace

Options parse_options(int argc, const char* const* argv) {
  Options options;
  Texts texts;
  std::string csv;
  std::string json;
  CLI::App app("Times Heddle's calls and checks every result. Start it with heddle-run -n PES.",
               "heddle-perftest");
  app.footer("A list is names with commas between them, or all.");
  app.get_formatter()->column_width(28);
  const auto list = [&](const std::string& flags, Words& words, Names names, const std::string& usual) {
    return app.add_option(flags, words, listed(names) + " (" + usual + ")")
        ->delimiter(',')
        ->type_name("LIST");
  };
  CLI::Option* operations =
      list("-c,--collective", texts.operations, kOperationNames,
           "default: collectives, the first seven; p2p is the next six, and fused the rest");
  CLI::Option* scopes =
      list("-s,--scope", texts.scopes, kScopeNames, "default: block, or for the fused stream and graph");
  CLI::Option* types =
      list("-d,--datatype,--type", texts.types, kTypeNames, "default: float, or for the fused bfloat16");
  CLI::Option* ops = list("-o,--op", texts.ops, kOperatorNames, "default: sum");
  list("--route", texts.routes, kRouteChoices, "default: HEDDLE_ROUTE");
  CLI::Option* algorithms =
      list("--algorithm", texts.algorithms, kAlgorithmChoices, "default: HEDDLE_ALGORITHM");
  CLI::Option* first =
      app.add_option("-b,--minbytes", texts.first, "the first size: count times element size (8)");
  CLI::Option* last = app.add_option("-e,--maxbytes", texts.last, "the last size (1M)");
  CLI::Option* factor = app.add_option("-f,--stepfactor", texts.factor, "from one size to the next (2)");
  // Not CLI11's own reading, which takes 010 for 8.
  const auto number = [&]<class T>(const std::string& flags, T& value, const std::string& help,
                                   uint64_t least, uint64_t most) {
    const auto read = [=, &value](const std::string& text) {
      const auto typed = parse_count(text);
      if (!typed || *typed < least || *typed > most) {
        throw std::invalid_argument(flags.substr(flags.rfind("--")) +
                                    " takes a whole number in digits, from " + std::to_string(least) +
                                    " to " + std::to_string(most) + ", not '" + text + "'");
      }
      value = static_cast<T>(*typed);
    };
    app.add_option_function<std::string>(flags, read, help)->type_name("N");
  };
  number("-t,--threads", options.threads, "threads of a block, for block and grid scope (512)", 1, 1024);
  number("--blocks", options.blocks, "blocks, for grid scope (8)", 1, 256);
  number("-n,-i,--iters,--iterations", options.iterations, "calls a row (enough for 5 ms)", 1, 1000000);
  number("-r,--root", options.root, "of a broadcast (0)", 0, 1023);
  number("--hidden", texts.hidden, "elements of a token, for the fused operations (4096)", 1, kMostHidden);
  app.add_option("--staging", texts.staging,
                 "shared memory to lend each block (32K on fabric and bulk, else 0)");
  app.add_flag("--changing", options.changing, "new data, a new destination and a new root for each call");
  CLI::Option* validate =
      app.add_flag("--validate", texts.validate, "check and time every route of this machine, as a report");
  app.add_flag("--tune", texts.tune, "measure the crossovers and print them as settings")
      ->excludes(validate, operations, scopes, algorithms, first);
  validate->excludes(operations, scopes, types, ops, first, last, factor);
  app.add_option("--csv", csv, "write CSV to this file, or in place of the table")->expected(0, 1);
  app.add_option("--json", json, "likewise JSON")->expected(0, 1);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    options.help = app.help();
    return options;
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument(error.what());
  }

  if (app.count("--csv") != 0) options.csv = csv == "-" ? "" : csv;
  if (app.count("--json") != 0) options.json = json == "-" ? "" : json;
  if (options.csv && options.json && is_same_place(*options.csv, *options.json)) {
    throw std::invalid_argument("--csv and --json cannot write to the same place; name a file for each");
  }
  options.staging = static_cast<uint32_t>(size_of("--staging", texts.staging, kLargestStaging));
  options.routes = choose_names("--route", texts.routes, kRouteChoices);
  options.every_route = std::ranges::count(texts.routes, "all", normalised) != 0;
  options.algorithms = choose_names("--algorithm", texts.algorithms, kAlgorithmChoices);
  options.mode = texts.tune ? Mode::tune : texts.validate ? Mode::validate : Mode::sweep;
  if (texts.tune) {
    if (options.routes.size() > 1) throw std::invalid_argument("--tune takes one route at a time");
    plan_tuning(options, texts);
  } else if (texts.validate) {
    plan_validation(options);
  } else {
    options.cases = cases_of(sweep_of(texts, 1 << 20));
    if (std::ranges::count(texts.operations, "all", normalised) == 0)
      add_fused_cases(options, texts, scopes->empty(), types->empty());
  }
  if (options.cases.empty()) {
    throw std::invalid_argument(
        "no such call exists: and, or and xor take integers; this program reduces e4m3 and e5m2 only in "
        "kernels; "
        "one-sided calls have no grid scope, and message_rate and atomic no stream scope; "
        "the fused operations run on streams and in graphs, on bfloat16, and on half (all_reduce_norm) or "
        "e4m3 (the others)");
  }
  return options;
}

}  // namespace heddle::perftest
