#include "tests/collectives/driver/sizes.hpp"

#include <algorithm>

#include "tests/collectives/driver/probes.hpp"
#include "tests/support/data.hpp"
#include "tests/support/job.hpp"

namespace heddle::test {
namespace {

const abi::Tuning& tuning() {
  static const abi::Tuning kTuning = snapshot(0).tuning;
  return kTuning;
}

int tuned_scope(const Case& c) {
  return c.form == Form::thread ? 0 : (c.form == Form::warp ? 1 : (in_kernel(c.form) ? 2 : 3));
}

bool has_one_message(Kind kind) { return kind == Kind::reduce || kind == Kind::broadcast; }

}  // namespace

size_t one_shot_limit(const Case& c) {
  static const bool kHasSwitch = (snapshot(0).routes & abi::kMulticastData) != 0;
  const bool by_default = variable("HEDDLE_ONE_SHOT_LIMIT").empty() &&
                          variable("HEDDLE_MAILBOX_LIMIT").empty() && variable("HEDDLE_ALGORITHM").empty();
  if (by_default && !in_kernel(c.form) && c.team.size() == 2) return 128 << 10;
  if (by_default && !in_kernel(c.form) && c.kind == Kind::fcollect && c.team.size() > 2 && kHasSwitch)
    return (128 << 10) / std::max<size_t>(c.team.size(), abi::kLeastCountedMembers);
  return (has_one_message(c.kind) ? tuning().one_shot : tuning().mailbox)[tuned_scope(c)] /
         std::max<size_t>(c.team.size(), abi::kLeastCountedMembers);
}

size_t two_shot_limit(const Case& c) {
  return has_one_message(c.kind) && c.team.size() > 2 ? tuning().two_shot[tuned_scope(c)] : 0;
}

Case sized(Case c, Size size) {
  // HEDDLE_ALGORITHM makes the limits zero or huge.
  constexpr size_t kMost[] = {2 << 10, 20 << 10, 272 << 10, 528 << 10};
  const size_t element = size_of(c.type);
  const size_t most = kMost[tuned_scope(c)] / (has_one_message(c.kind) ? 1 : c.team.size()) / element;
  const size_t one_shot = std::min(one_shot_limit(c) / element, most / 2);
  const size_t two_shot = std::min(two_shot_limit(c) / element, most);
  switch (size) {
    case Size::small:
      c.count = std::max<size_t>(12 / element, 1);
      break;
    case Size::medium:
      c.count = std::max<size_t>(two_shot > one_shot + 3 ? one_shot + 3 : one_shot, 5);
      break;
    case Size::large:
      c.count = std::max({one_shot, two_shot, 300 / element}) + 7;
      break;
  }
  return c;
}

std::vector<Case> every_call(const Case& c) {
  std::vector<Case> cases;
  for (const Kind kind : kAllKinds) {
    Case next = c;
    next.kind = kind;
    for (const Size size : kSizes) {
      const bool has_size =
          size == Size::small || (size == Size::large && !synchronises(kind)) || has_one_message(kind);
      if (has_size) cases.push_back(sized(next, size));
    }
  }
  return cases;
}

std::vector<Case> cases_for(std::span<const Named> names, bool every_size) {
  Random random(seed());
  std::vector<Case> cases;
  for (const Named& n : names) {
    for (const Size size : kSizes) {
      Case c{.kind = n.kind,
             .form = n.form,
             .type = n.type,
             .op = n.op,
             .threads = 33,
             .kernel = n.kernel,
             .host_call = n.host_call,
             .name = n.name};
      c.root = static_cast<int>(random.below(c.team.size()));
      c.dst_offset = random.below(4);
      c.src_offset = random.one_in(4) ? random.below(4) : c.dst_offset;
      if (c.kind == Kind::alltoalls) c.dst_stride = 2;
      cases.push_back(sized(c, every_size ? size : random.pick(kSizes)));
      if (!every_size) break;
    }
  }
  return cases;
}

size_t count_for_blocks(const Case& c, int blocks) {
  const size_t bytes = (size_t{128} << 10) * blocks / (has_one_message(c.kind) ? 1 : c.team.size());
  return bytes / size_of(c.type) + 13;
}

}  // namespace heddle::test
