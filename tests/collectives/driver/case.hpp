// The description of one collective call, from which the driver makes buffers, launches and the reference.
#pragma once

#include <functional>
#include <string>

#include "tests/collectives/driver/step.hpp"
#include "tests/support/elements.hpp"
#include "tests/support/teams.hpp"

namespace heddle::test {

/// An element of a member's source. `round` differs between the steps of a program and between its runs.
using Input = std::function<Bits(int rank, size_t index, uint64_t round)>;

inline constexpr int kNobody = -1;

/// Equal on all PEs. For a sync or barrier, `count` elements are first put to every member, as by an
/// fcollect.
struct Case {
  Kind kind = Kind::reduce;
  Form form = Form::block;
  size_t count = 1;
  Type type = Type::f32;
  Operator op = Operator::sum;  ///< of reductions
  TestTeam team = TestTeam::world();
  int root = 0;
  int channel = 0;
  uint32_t calls = 1;  ///< in a kernel, with nothing in between

  size_t dst_offset = 0;  ///< elements past a 256-byte boundary; a local buffer adds its PE's rank
  size_t src_offset = 0;
  bool in_place = false;  ///< where the collective allows it, like `local`
  bool local = false;     ///< the side that need not be symmetric is not
  bool overwrite = true;  ///< on return; otherwise the source has its own buffer, which must stay as it is
  ptrdiff_t dst_stride = 1;
  ptrdiff_t src_stride = 1;
  Input input = nullptr;  ///< by default `exact_input`

  int late_rank = kNobody;
  uint32_t delay_us = 300;

  dim3 threads = 64;  ///< a local matter, so it may differ between PEs
  int first_block = 0;
  int blocks = 3;  ///< of the grid-wide forms
  int stream = 0;  ///< cases on different streams run at the same time

  Kernel kernel = nullptr;  ///< by default the form's core kernel
  HostCall host_call = nullptr;
  int variant = 0;
  const char* name = nullptr;
};

constexpr bool reduces(Kind kind) { return kind == Kind::reduce || kind == Kind::reducescatter; }
constexpr bool synchronises(Kind kind) { return kind == Kind::sync || kind == Kind::barrier; }
constexpr bool in_kernel(Form form) { return form != Form::host && form != Form::stream; }

inline constexpr Kind kDataKinds[] = {Kind::alltoall, Kind::broadcast, Kind::fcollect, Kind::reduce,
                                      Kind::reducescatter};
inline constexpr Kind kAllKinds[] = {Kind::sync,     Kind::barrier, Kind::alltoall,     Kind::broadcast,
                                     Kind::fcollect, Kind::reduce,  Kind::reducescatter};
inline constexpr Form kGroupForms[] = {Form::thread, Form::warp, Form::block};
inline constexpr Form kAllForms[] = {Form::thread,     Form::warp, Form::block, Form::blocks,
                                     Form::whole_grid, Form::host, Form::stream};

const char* name_of(Kind kind);
const char* name_of(Form form);
std::string describe(const Case& c);

}  // namespace heddle::test
