// Finds what would compile but behave differently than on a GPU.
#include <cstdio>
#include <fstream>
#include <utility>

#include "emulator/compiler/rewrite.hpp"

namespace heddle::emulator {
namespace {

constexpr std::pair<std::string_view, std::string_view> kNotEmulated[] = {
    {"/cub/config.cuh", "CUB"},
    {"/thrust/detail/config.h", "Thrust"},
    {"/cuda/__barrier/", "cuda::barrier"},
    {"/cuda/pipeline", "cuda::pipeline"},
    {"/cuda_pipeline.h", "cuda_pipeline.h"},
    {"/include/mma.h", "WMMA"},
    {"/curand_kernel.h", "cuRAND"},
};

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool is_heddle_header(std::string_view path) {
  return contains(path, "device/heddle/") || contains(path, "include/heddle") ||
         contains(path, "include/nvshmem");
}

void warn_of_gpu_tests(const std::string& path) {
  std::ifstream file(path);
  std::string warnings;
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    // Its author has thought of the emulator.
    if (contains(line, "HEDDLE_EMULATOR")) return;
    const size_t first = line.find_first_not_of(" \t");
    if (first == std::string::npos || line[first] != '#' || !contains(line, "if")) continue;
    for (const char* macro : {"__CUDA_ARCH__", "__CUDACC__"}) {
      if (!contains(line, macro)) continue;
      warnings += path + ":" + std::to_string(number) + ": warning: the emulator does not define " + macro +
                  ", so kernels get the host branch; test HEDDLE_EMULATOR as well if that matters\n";
    }
  }
  std::fputs(warnings.c_str(), stderr);
}

}  // namespace

void review_files(const TokenList& list) {
  for (const SourceFile& file : list.files) {
    for (const auto& [part, library] : kNotEmulated) {
      if (!contains(file.path, part)) continue;
      throw CompileError(list.files[1].path + ": error: the emulator does not support " +
                         std::string(library) + " (" + file.path +
                         " is included); guard its use with #ifndef HEDDLE_EMULATOR");
    }
    if (!file.system && !is_heddle_header(file.path)) warn_of_gpu_tests(file.path);
  }
}

}  // namespace heddle::emulator
