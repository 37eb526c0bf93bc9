# scripts/test-python runs these tests, on an installed wheel. This is for clang-tidy.
if(HEDDLE_EMULATOR)
  add_library(triton_calls OBJECT EXCLUDE_FROM_ALL)
  heddle_cuda_sources(triton_calls triton_calls.cu)
endif()
