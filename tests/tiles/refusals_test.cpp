// A bad tile ends the job with its cause. The program starts itself as a job for each mistake.
#include <nvshmem_host.h>

#include <string>

#include "tests/support/child_job.hpp"
#include "tests/tiles/kernels.hpp"

namespace heddle::test {
namespace {

struct Mistake {
  TileVerb verb;
  void (*spoil)(TileCall<float>&);
  std::vector<std::string> message;
};

const char* program = nullptr;

std::vector<Mistake> mistakes() {
  using Call = TileCall<float>;
  return {
      {TileVerb::put, [](Call& c) { c.other = 2; }, {"PE 2 is out of range"}},
      // The distance to the last row wraps to 0.
      {TileVerb::put,
       [](Call& c) { c.dst.row_stride = ptrdiff_t{1} << 60; },
       {"destination", "over 2^52 bytes"}},
      {TileVerb::get,
       [](Call& c) { c.src.row_stride = -(ptrdiff_t{1} << 20); },
       {"source", "outside the symmetric heap"}},
      {TileVerb::put_to_all,
       [](Call& c) { c.dst.column_stride = ptrdiff_t{1} << 30; },
       {"put of a tile with all of NVSHMEM_TEAM_WORLD", "past the end"}},
      {TileVerb::get_reduced, [](Call& c) { c.team = 77; }, {"team 77 is not a team"}},
      {TileVerb::broadcast, [](Call& c) { c.other = 2; }, {"root 2 is out of range"}},
      {TileVerb::reduce_to_root,
       [](Call& c) { c.src_array = nullptr; },
       {"the source 0x0 is a null pointer"}},
      {TileVerb::fcollect, [](Call& c) { c.src.rows -= nvshmem_my_pe(); }, {"disagree on the count"}},
  };
}

int commit(const Mistake& mistake) {
  nvshmem_init();
  cudaSetDevice(0);
  auto* const floats = static_cast<float*>(nvshmem_calloc(256, sizeof(float)));
  TileCall<float> call{mistake.verb, floats + 128, floats, {0, 5, 4, 8}, {0, 5, 4, 8}};
  mistake.spoil(call);
  by_block(call);
  nvshmem_finalize();
  return 0;
}

TEST(TileRefusals, EachMistakeIsNamed) {
  const std::vector<Mistake> all = mistakes();
  for (size_t index = 0; index < all.size(); ++index) {
    EXPECT_TRUE(ended_with(run_job({.pes = 2, .command = {program, "commit", std::to_string(index)}}),
                           kAnyFailure, all[index].message));
  }
}

}  // namespace
}  // namespace heddle::test

int main(int argc, char** argv) {
  if (argc == 3 && argv[1] == std::string("commit"))
    return heddle::test::commit(heddle::test::mistakes().at(std::stoul(argv[2])));
  heddle::test::program = argv[0];
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
