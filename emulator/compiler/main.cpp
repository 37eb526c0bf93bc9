// heddle-emulate: runs a compiler command, with each CUDA source in it preprocessed and rewritten first.
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "emulator/compiler/rewrite.hpp"

namespace heddle::emulator {
namespace {

using Command = std::vector<std::string>;

constexpr const char* kUsage =
    "usage: heddle-emulate [ccache] COMPILER ARGUMENTS...\n"
    "Runs the compiler with every .cu file, and every file after -x cu, built for the emulator.\n"
    "heddle-cc supplies the include paths and libraries.\n";

/// `words` holds each word between spaces.
bool is_among(const std::string& word, std::string_view words) {
  return words.find(" " + word + " ") != std::string_view::npos;
}

bool takes_value(const std::string& option) {
  return is_among(
      option,
      " -o -x -I -D -U -L -l -B -T -u -z -e -MF -MT -MQ -include -imacros -isystem -iquote -idirafter"
      " -isysroot --sysroot --param -Xlinker -Xassembler -Xpreprocessor -Xclang -target ");
}

std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }
std::string without_suffix(const std::string& path) {
  return file_name(path).find('.') == std::string::npos ? path : path.substr(0, path.rfind('.'));
}

void append(Command& command, const Command& words) {
  command.insert(command.end(), words.begin(), words.end());
}

int run(Command command) {
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, words[0], nullptr, nullptr, words.data(), environ); error != 0) {
    throw CompileError("heddle-emulate: cannot run " + command[0] + ": " + std::strerror(error));
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return 1;
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/// Each file has a folder to itself and so keeps its name, from which the compiler names the object.
class TemporaryFiles {
 public:
  TemporaryFiles() = default;
  TemporaryFiles(const TemporaryFiles&) = delete;
  TemporaryFiles& operator=(const TemporaryFiles&) = delete;
  ~TemporaryFiles() {
    for (const std::string& path : paths_) {
      unlink(path.c_str());
      rmdir(path.substr(0, path.rfind('/')).c_str());
    }
  }

  std::string add(const std::string& name) {
    const char* root = std::getenv("TMPDIR");
    std::string folder = std::string(root != nullptr && *root != '\0' ? root : "/tmp") + "/heddle-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) {
      throw CompileError("heddle-emulate: cannot create " + folder + ": " + std::strerror(errno));
    }
    return paths_.emplace_back(folder + "/" + name);
  }

 private:
  std::vector<std::string> paths_;
};

/// A compiler command, sorted into what the preprocessor needs and what the compiler proper needs.
struct Invocation {
  Command launcher;
  Command preprocess;
  Command compile;
  std::vector<size_t> cuda_sources;  // Indices into `compile`.
  std::string output;
  bool preprocess_only = false;
  bool has_other_inputs = false;
};

void add_input(Invocation& invocation, const std::string& path, const std::string& language) {
  const bool cuda = language == "cu" || path.ends_with(".cu");
  append(invocation.compile, {"-x", cuda ? "c++-cpp-output" : language, path});
  if (cuda) invocation.cuda_sources.push_back(invocation.compile.size() - 1);
  invocation.has_other_inputs = invocation.has_other_inputs || !cuda;
}

Invocation parse(const Command& words) {
  Invocation invocation;
  size_t at = 0;
  if (words.size() > 1 && is_among(file_name(words[0]), " ccache sccache "))
    invocation.launcher = {words[at++]};
  invocation.preprocess = invocation.compile = {words[at++]};
  std::string language = "none";
  for (; at < words.size(); ++at) {
    Command option = {words[at]};
    if (takes_value(words[at]) && at + 1 < words.size()) option.push_back(words[++at]);
    const std::string name = option[0];
    const std::string value = option.size() > 1 ? option[1] : name.substr(std::min<size_t>(2, name.size()));
    // The prelude is C++17.
    if (is_among(name, " -std=c++11 -std=c++14 -std=gnu++11 -std=gnu++14 ")) option = {"-std=gnu++17"};

    if (name.starts_with("-x")) {
      language = value;
    } else if (!name.starts_with('-') && !name.starts_with('@')) {
      add_input(invocation, name, language);
    } else {
      if (name.starts_with("-o")) invocation.output = value;
      if (is_among(name, " -E -M -MM ")) invocation.preprocess_only = true;
      const bool for_later_stages = is_among(name.substr(0, 2), " -o -l -L ") || name.starts_with("-Wl,") ||
                                    is_among(name, " -c -S -Xlinker ");
      if (!for_later_stages) append(invocation.preprocess, option);
      append(invocation.compile, option);
    }
  }
  return invocation;
}

bool has_option(const Command& command, std::string_view prefix) {
  for (const std::string& word : command) {
    if (word.starts_with(prefix)) return true;
  }
  return false;
}

Command preprocess_command(const Invocation& invocation, const std::string& source) {
  Command command = invocation.preprocess;
  // First, so that it also precedes the user's own -include files.
  command.insert(command.begin() + 1,
                 {"-DHEDDLE_EMULATOR_REWRITE", "-include", "heddle_emulator/prelude.hpp"});
  append(command, {"-E", "-x", "c++", source});
  if (has_option(command, "-MD") || has_option(command, "-MMD")) {
    // The defaults would be named after the temporary file.
    const std::string object =
        invocation.output.empty() ? without_suffix(file_name(source)) + ".o" : invocation.output;
    if (!has_option(command, "-MF")) append(command, {"-MF", without_suffix(object) + ".d"});
    if (!has_option(command, "-MT") && !has_option(command, "-MQ")) append(command, {"-MQ", object});
  }
  return command;
}

/// Without the options that would write the dependency file a second time, or that clang calls unused.
Command without_preprocessor_options(const Command& command) {
  Command kept;
  for (size_t at = 0; at < command.size(); ++at) {
    const std::string& word = command[at];
    const size_t length = takes_value(word) && at + 1 < command.size() ? 2 : 1;
    if (!is_among(word.substr(0, 2), " -M -I -D -U -i ")) {
      for (size_t part = 0; part < length; ++part) kept.push_back(command[at + part]);
    }
    at += length - 1;
  }
  return kept;
}

void rewrite_file(const std::string& path) {
  std::stringstream contents;
  contents << std::ifstream(path).rdbuf();
  const std::string source = contents.str();
  const TokenList list = tokenize(source);
  review_files(list);
  if (!(std::ofstream(path) << rewrite(source, list) << std::flush)) {
    throw CompileError("heddle-emulate: cannot write " + path + ": " + std::strerror(errno));
  }
}

int compile(const Command& words) {
  Invocation invocation = parse(words);
  if (invocation.cuda_sources.empty()) return run(words);

  TemporaryFiles temporaries;
  for (const size_t index : invocation.cuda_sources) {
    std::string& source = invocation.compile[index];
    Command preprocess = preprocess_command(invocation, source);
    source = invocation.preprocess_only ? invocation.output
                                        : temporaries.add(without_suffix(file_name(source)) + ".ii");
    if (!source.empty()) append(preprocess, {"-o", source});
    if (const int status = run(preprocess); status != 0) return status;
    if (!invocation.preprocess_only) rewrite_file(source);
  }
  if (invocation.preprocess_only) return 0;

  Command command = invocation.launcher;
  append(command,
         invocation.has_other_inputs ? invocation.compile : without_preprocessor_options(invocation.compile));
  // Kernels are found through the unwind tables, and CUDA code puns types freely.
  append(command, {"-funwind-tables", "-fno-strict-aliasing"});
  // `#pragma unroll`, and what a kernel's stub does: it takes a label's address and repeats the parameters.
  append(command, {"-Wno-unknown-pragmas", "-Wno-pedantic", "-Wno-shadow"});
  return run(command);
}

}  // namespace
}  // namespace heddle::emulator

int main(int argc, char** argv) {
  if (argc < 2 || argv[1][0] == '-') {
    const bool asked = argc == 2 && (std::strcmp(argv[1], "--help") == 0 || std::strcmp(argv[1], "-h") == 0);
    std::fputs(heddle::emulator::kUsage, asked ? stdout : stderr);
    return asked ? 0 : 2;
  }
  try {
    return heddle::emulator::compile({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
