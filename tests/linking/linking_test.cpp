// One job, seen alike from several files and shared objects, with and without relocatable device code.
#include <dlfcn.h>

#include "tests/linking/fixture.hpp"

extern "C" Part plain_part, staged_part, linked_part;

namespace heddle::test {
namespace {

TEST_F(Linking, FilesWithDifferentStagingKeepTheirOwn) {
  for (Part* part : {plain_part, staged_part}) {
    int shared_bytes = -1;
    ASSERT_EQ(part(findings.data(), &shared_bytes), cudaSuccess);
    expect_the_job();
    // The emulator does not know a kernel's static shared memory.
    EXPECT_TRUE(emulated() || (shared_bytes >= STAGING_BYTES) == (part == staged_part)) << shared_bytes;
  }
}

TEST_F(Linking, ASharedObjectLoadedWithTheProgram) {
  int shared_bytes = 0;
  ASSERT_EQ(linked_part(findings.data(), &shared_bytes), cudaSuccess);
  expect_the_job();
}

TEST_F(Linking, ARelocatableSharedObjectLoadedAfterInitAndAgain) {
  for (int round = 0; round < 2; ++round) {
    void* const object = dlopen(LATE_OBJECT, RTLD_NOW | RTLD_LOCAL);
    ASSERT_NE(object, nullptr) << dlerror();
    auto* const part = reinterpret_cast<Part*>(dlsym(object, "late_part"));
    ASSERT_NE(part, nullptr);
    int shared_bytes = 0;
    ASSERT_EQ(part(findings.data(), &shared_bytes), cudaSuccess);
    expect_the_job();
    ASSERT_EQ(dlclose(object), 0);
  }
}

}  // namespace
}  // namespace heddle::test
