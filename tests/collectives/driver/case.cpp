#include "tests/collectives/driver/case.hpp"

#include <array>

namespace heddle::test {

const char* name_of(Kind kind) {
  constexpr std::array kNames{"none",      "sync",      "barrier",  "alltoall", "alltoallv",
                              "alltoalls", "broadcast", "fcollect", "reduce",   "reducescatter"};
  static_assert(kNames.size() == static_cast<size_t>(Kind::reducescatter) + 1);
  return kNames.at(static_cast<size_t>(kind));
}

const char* name_of(Form form) {
  constexpr std::array kNames{"thread", "warp", "block", "blocks", "whole_grid", "host", "stream"};
  return kNames.at(static_cast<size_t>(form));
}

std::string describe(const Case& c) {
  std::string text = c.name != nullptr ? c.name : std::string(name_of(c.kind)) + " by " + name_of(c.form);
  const auto add = [&text](const char* label, auto number) { text += label + std::to_string(number); };
  add(" of ", c.count);
  text += std::string(" ") + name_of(c.type);
  if (reduces(c.kind)) text += std::string(" ") + name_of(c.op);
  text += " on PEs";
  for (const int pe : c.team.pes()) add(" ", pe);
  if (c.kind == Kind::broadcast) add(", root ", c.root);
  if (c.channel != 0) add(", channel ", c.channel);
  add(", offsets dst ", c.dst_offset);
  add(" src ", c.src_offset);
  if (c.in_place) text += ", in place";
  if (c.local) text += ", local";
  if (c.late_rank != kNobody) add(", late rank ", c.late_rank);
  if (in_kernel(c.form)) {
    add(", threads ", c.threads.x);
    add("x", c.threads.y);
    add("x", c.threads.z);
    add(", first block ", c.first_block);
  }
  if (c.form == Form::blocks || c.form == Form::whole_grid) add(" of ", c.blocks);
  return text;
}

}  // namespace heddle::test
