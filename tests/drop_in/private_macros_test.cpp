// The macros and files of NVSHMEM's own build that programs and their build files lean on.
#include <gtest/gtest.h>
#include <nvshmem.h>

#include <device_host/nvshmem_common.cuh>
#include <fstream>
#include <set>
#include <sstream>

#ifndef NVSHMEM_MPI_SUPPORT
#error "programs would silently leave out their start-up under MPI"
#endif

namespace {

using Names = std::set<std::string>;

TEST(Lists, NameFunctionsThatExistWithTheirTypes) {
#define GET(name, type) (static_cast<type (*)(const type*, int)>(nvshmem_##name##_g), #name),
#define REDUCE(name, type, op) \
  (static_cast<int (*)(int, type*, const type*, size_t)>(nvshmem_##name##_##op##_reduce), #name #op),
#pragma GCC diagnostic ignored "-Wunused-value"
  EXPECT_EQ((Names{NVSHMEMI_REPT_FOR_STANDARD_RMA_TYPES(GET)}).size(), 25U);
  EXPECT_EQ((Names{NVSHMEMI_REPT_FOR_WAIT_TYPES(GET)}).size(), 14U);
  EXPECT_EQ((Names{NVSHMEMI_REPT_FOR_BITWISE_REDUCE_TYPES(REDUCE, xor)}).size(), 14U);
  EXPECT_EQ((Names{NVSHMEMI_REPT_FOR_ARITH_REDUCE_TYPES(REDUCE, sum)}).size(), 24U);
  EXPECT_EQ((Names{NVSHMEMI_REPT_TYPES_AND_OPS_FOR_REDUCE(REDUCE)}).size(), 138U);
}

TEST(Lists, SpellEachScope) {
#define SCOPED(scope, suffix, prefix, name, type, op) \
  #scope " nvshmem" #prefix "_" #name "_" #op "_reduce" #suffix,
  const Names names{NVSHMEMI_REPT_TYPES_AND_OPS_AND_SCOPES2_FOR_REDUCE(SCOPED)};
  EXPECT_EQ(names.size(), 414U);
  EXPECT_TRUE(names.contains("thread nvshmem_uchar_and_reduce") &&
              names.contains("warp nvshmemx_half_sum_reduce_warp"));
#define SIZED(scope, suffix, prefix, bits) std::string(#prefix) + #bits + #suffix,
  EXPECT_EQ((Names{NVSHMEMI_REPT_FOR_SIZES_WITH_SCOPE2(SIZED, block, _block, x)}),
            (Names{"x8_block", "x16_block", "x32_block", "x64_block", "x128_block"}));
}

int jump_or_return(int status, const void* pointer) {
  NVSHMEMI_EQ_ERROR_JMP(status, 1, 11, out, "equal %d", status);
  NVSHMEMI_CHECK_ERROR_JMP(status == 2, status, 12, out, "checked");
  NVSHMEMI_NZ_ERROR_RET(status, 13, "not zero");
  NVSHMEMI_NULL_ERROR_JMP(pointer, status, 14, out, "null");
  return 0;
out:
  return -status;
}

TEST(ErrorMacros, PrintAndThenJumpReturnOrExit) {
  testing::internal::CaptureStderr();
  const std::vector results{jump_or_return(1, ""), jump_or_return(2, ""), jump_or_return(3, ""),
                            jump_or_return(0, nullptr), jump_or_return(0, "")};
  EXPECT_NE(testing::internal::GetCapturedStderr().find(": equal 1\n"), std::string::npos);
  EXPECT_EQ(results, (std::vector{-11, -12, 13, -14, 0}));
  EXPECT_EXIT(NVSHMEMI_NZ_EXIT(3, "status %d", 3), testing::ExitedWithCode(255), "status 3");
}

TEST(Version, CanBeReadAsText) {
  for (const char* path : {"/non_abi/nvshmem_version.h", "/c_api/nvshmem_version.h"}) {
    std::stringstream text;
    text << std::ifstream(std::string(INCLUDE_FOLDER) + path).rdbuf();
    for (const auto& [part, number] : {std::pair{"MAJOR", NVSHMEM_VENDOR_VERSION / 10000},
                                       {"MINOR", NVSHMEM_VENDOR_VERSION / 100 % 100},
                                       {"PATCH", NVSHMEM_VENDOR_VERSION % 100}}) {
      const std::string line =
          std::string("#define NVSHMEM_VENDOR_") + part + "_VERSION " + std::to_string(number) + "\n";
      EXPECT_NE(text.str().find(line), std::string::npos) << path;
    }
  }
}

TEST(Statuses, AreSpelledAsInTheSource) {
  EXPECT_STREQ(nvshmemx_status_string(0), "NVSHMEMX_SUCCESS");
  EXPECT_STREQ(nvshmemx_status_string(6), "NVSHMEMX_ERROR_COLLECTIVE_LAUNCH_FAILED");
  EXPECT_STREQ(nvshmemx_status_string(8), "NVSHMEMX_ERROR_<unknown>");
}

}  // namespace
