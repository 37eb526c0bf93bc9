// Compiles against the headers with NVRTC, with no option but the architecture and the include folders.
#pragma once

#include <nvrtc.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "tests/support/job.hpp"

namespace heddle::test {

/// Returns the cubin. Throws the compiler's log unless that is empty.
inline std::string compile_at_run_time(const char* source, int architecture) {
  const std::string root = "-I" + variable("HEDDLE_TEST_SOURCE_DIR");
  const std::string toolkit = "-I" + variable("HEDDLE_TEST_CUDA_INCLUDE_DIR");
  const std::vector<std::string> words{"-arch=sm_" + std::to_string(architecture),
                                       root + "/device",
                                       root + "/host/include",
                                       root + "/tests/linking",
                                       toolkit,
                                       toolkit + "/cccl"};
  std::vector<const char*> options;
  for (const std::string& word : words) options.push_back(word.c_str());

  nvrtcProgram program = nullptr;
  nvrtcResult result = nvrtcCreateProgram(&program, source, "kernel.cu", 0, nullptr, nullptr);
  if (result == NVRTC_SUCCESS)
    result = nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  const auto fetch = [&](auto size_of, auto get) {
    size_t size = 0;
    size_of(program, &size);
    std::string text(size, '\0');
    get(program, text.data());
    return text;
  };
  const std::string log = fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog);
  std::string cubin = fetch(nvrtcGetCUBINSize, nvrtcGetCUBIN);
  nvrtcDestroyProgram(&program);
  if (result != NVRTC_SUCCESS || log.size() > 1)
    throw std::runtime_error(nvrtcGetErrorString(result) + ("\n" + log));
  return cubin;
}

}  // namespace heddle::test
