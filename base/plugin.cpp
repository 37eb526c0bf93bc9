#include "base/plugin.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <string>

#include "base/error.hpp"

namespace heddle {
namespace {

/// Found at load time, because the loader's path may be relative to a directory that the program leaves.
const std::string kOwnFolder = [] {
  Dl_info info{};
  std::array<char, PATH_MAX> path{};
  const bool is_library = ::dladdr(reinterpret_cast<void*>(&load_plugin), &info) != 0 &&
                          std::string_view(info.dli_fname).find(".so") != std::string_view::npos;
  if (::realpath(is_library ? info.dli_fname : "/proc/self/exe", path.data()) == nullptr)
    return std::string(".");
  const std::string file = path.data();
  return file.substr(0, file.rfind('/'));
}();

}  // namespace

void* load_plugin(std::string_view name, const char* symbol, std::string_view package) {
  const std::string file = "/heddle/heddle_" + std::string(name) + ".so";
  // The second place serves a program in bin/ that links this code statically.
  for (const std::string& path : {kOwnFolder + file, kOwnFolder + "/../lib" + file}) {
    if (::access(path.c_str(), F_OK) != 0) continue;
    void* library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (void* entry = library != nullptr ? ::dlsym(library, symbol) : nullptr) return entry;
    throw Error(Status::not_supported, "cannot load the plug-in " + path + ": " + ::dlerror() + ". Install " +
                                           std::string(package) + ", or add it to LD_LIBRARY_PATH.");
  }
  throw Error(Status::not_supported, "the plug-in " + kOwnFolder + file + " is missing. Install " +
                                         std::string(package) + " with its headers and build Heddle again.");
}

}  // namespace heddle
