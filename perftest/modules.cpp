#include "perftest/modules.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <map>

#include "base/descriptor.hpp"
#include "base/error.hpp"

extern "C" {
std::remove_pointer_t<heddle::perftest::Launcher> launch_Thread, launch_Warp, launch_Block, launch_Grid;
}

namespace heddle::perftest {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 4> kGroups{"Thread", "Warp", "Block", "Grid"};
constexpr std::array<std::string_view, 8> kFunctors{"Sum", "Sum", "Prod", "Min", "Max", "And", "Or", "Xor"};

struct Module {
  Scope scope;
  abi::Type type;
  abi::Operator op;
  bool staged;

  auto operator<=>(const Module&) const = default;
  [[nodiscard]] std::string title() const {
    return fmt::format("{}-{}-{}{}", name(scope), name(type), name(op), staged ? "-staged" : "");
  }
};

Module module_of(const Case& row, bool staged) {
  return {row.scope, has_payload(row.operation) ? row.type : abi::Type::f32,
          is_reduction(row.operation) ? row.op : abi::Operator::sum, staged};
}

std::map<Module, Launcher>& loaded() {
  static std::map<Module, Launcher> modules{{module_of({.scope = Scope::thread}, false), launch_Thread},
                                            {module_of({.scope = Scope::warp}, false), launch_Warp},
                                            {module_of({.scope = Scope::block}, false), launch_Block},
                                            {module_of({.scope = Scope::grid}, false), launch_Grid}};
  return modules;
}

fs::path this_program() { return fs::read_symlink("/proc/self/exe"); }

/// Named after this very executable, which is rebuilt whenever a header of the kernels changes.
fs::path cache_folder() {
  const char* chosen = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  if ((chosen == nullptr || *chosen == 0) && home == nullptr) {
    throw std::runtime_error("there is no place to keep kernels. Set XDG_CACHE_HOME to a folder");
  }
  const fs::path cache = chosen != nullptr && *chosen != 0 ? fs::path(chosen) : fs::path(home) / ".cache";
  const fs::path program = this_program();
  return cache / "heddle" /
         fmt::format("perftest-{:x}-{:x}", fs::hash_value(program),
                     static_cast<uint64_t>(fs::last_write_time(program).time_since_epoch().count()));
}

bool run(std::vector<std::string> words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  pid_t child = 0;
  errno = posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(), environ);
  if (errno != 0) throw_errno("starting " + words[0]);
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) throw_errno("waiting for " + words[0]);
  }
  return status == 0;
}

void compile(const Module& module, const fs::path& library) {
  fmt::print(stderr, "heddle-perftest: compiling the kernels for {}, once\n", module.title());
  const fs::path prefix = this_program().parent_path().parent_path();
  const std::string partial = library.string() + ".partial";
  std::vector<std::string> words{
      prefix / "bin/heddle-cc",
      "--no-mpi",
      "-std=c++20",
      "-shared",
      "-Xcompiler=-fPIC,-fvisibility=hidden",
      prefix / "share/heddle/perftest/module.cu",
      "-o",
      partial,
      "-DPERFTEST_NAME=launch_module",
      fmt::format("-DPERFTEST_GROUP={}", kGroups[static_cast<size_t>(module.scope)]),
      fmt::format("-DPERFTEST_TYPE={}", abi::row_of(module.type).spelling),
      fmt::format("-DPERFTEST_OP={}", kFunctors[static_cast<size_t>(module.op)]),
      fmt::format("-DPERFTEST_STAGED={}", module.staged)};
  if (module.type >= abi::Type::e4m3) words.emplace_back("-DPERFTEST_FP8");
  if (!run(words)) {
    throw std::runtime_error("heddle-cc could not build the kernels for " + module.title() +
                             ". Stream scope and a float sum need no compiler");
  }
  fs::rename(partial, library);
}

/// Without `wait`, leaves alone a module that another process is building.
void load(const Module& module, bool wait) {
  const fs::path library = cache_folder() / (module.title() + ".so");
  fs::create_directories(library.parent_path());
  const std::string lock_file = library.string() + ".lock";
  const Descriptor lock(open(lock_file.c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600));
  if (lock.get() < 0) throw_errno("opening " + lock_file);
  if (flock(lock.get(), LOCK_EX | (wait ? 0 : LOCK_NB)) != 0) {
    if (errno == EWOULDBLOCK) return;
    throw_errno("locking " + lock_file);
  }
  if (!fs::exists(library)) compile(module, library);
  void* handle = dlopen(library.c_str(), RTLD_NOW);
  void* entry = handle == nullptr ? nullptr : dlsym(handle, "launch_module");
  if (entry == nullptr) throw std::runtime_error(fmt::format("{}. Delete the file and try again", dlerror()));
  loaded()[module] = reinterpret_cast<Launcher>(entry);
}

}  // namespace

void prepare_kernels(const std::vector<Case>& rows, bool staged) {
  for (const bool wait : {false, true}) {
    for (const Case& row : rows) {
      if (on_stream(row.scope) || !is_collective(row.operation)) continue;
      if (const Module module = module_of(row, staged); !loaded().contains(module)) load(module, wait);
    }
  }
}

Launcher launcher_of(const Case& row, bool staged) { return loaded().at(module_of(row, staged)); }

}  // namespace heddle::perftest
