// Whether a file lends shared memory. One that does not must pay nothing for that, in registers or in build
// time, and NVSHMEM's programs set no macro to say so.
//
// Naming nvshmemx_give_smem instantiates `MarksFile`, which defines `lending_mark`. The bodies of the other
// names are instantiated at the end of the file, and the first of them asks, for all, whether that is
// defined.
#pragma once

#include <heddle/core/groups.cuh>
#include <heddle/instructions/bulk.cuh>

namespace heddle::nvshmem {
namespace {

struct ThisFile {};
#ifndef __CUDACC_RTC__
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"  // in most files it is never defined
#endif
[[maybe_unused]] __device__ auto lending_mark(ThisFile);
#ifndef __CUDACC_RTC__
#pragma GCC diagnostic pop
#endif

template <class>
struct MarksFile {
  friend __device__ auto lending_mark(ThisFile /*file*/) { return true; }
};

#ifdef HEDDLE_LENDS_SMEM
template <class File>
inline constexpr bool kIsMarked = true;
#else
template <class File, class = void>
inline constexpr bool kIsMarked = false;
template <class File>
inline constexpr bool kIsMarked<File, meta::void_t<decltype(lending_mark(File{}))>> = true;
#endif

/// `Group` only puts the question off.
template <class Group>
inline constexpr bool kFileLends = instr::kHasBulk && kIsMarked<meta::enable_if_t<is_group<Group>, ThisFile>>;

/// nvcc reads a template's body only when it instantiates that, which may be after the question.
template <class Group>
[[deprecated(
    "Heddle ignores this lent memory, since a template lends it after other NVSHMEM calls. Compile the file "
    "with -DHEDDLE_LENDS_SMEM")]]
HEDDLE_DEVICE void warn_of_late_mark(Group /*group*/) {}

}  // namespace
}  // namespace heddle::nvshmem
