// The device calls of heddle.triton. They are built to PTX, which embed_ptx.py wraps for Triton.
//
// All threads of a program make each call, with equal arguments. Every argument and result is a 64-bit word,
// so that one calling sequence serves all.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "shared_paths.cuh"

namespace {

using heddle::Block;
using heddle::Signal;
using Word = int64_t;

template <class T = char>
HEDDLE_DEVICE T* at(Word address) {
  return reinterpret_cast<T*>(address);
}
HEDDLE_DEVICE int narrow(Word word) { return static_cast<int>(word); }
HEDDLE_DEVICE heddle::Team team_of(Word team, Word channel) {
  return heddle::Team{narrow(team)}.on_channel(narrow(channel));
}
HEDDLE_DEVICE Signal signal_of(Word address, Word value, Word adds) {
  return {at<uint64_t>(address), static_cast<uint64_t>(value), adds != 0 ? Signal::kAdd : Signal::kSet};
}

/// What one thread does for the program, after what any has done before and before what any does next.
template <class Step>
HEDDLE_DEVICE void once(Step step) {
  Block{}.sync();
  if (Block{}.rank() == 0) step();
  Block{}.sync();
}

}  // namespace

#define HEDDLE_EXPORT(name) extern "C" __device__ __attribute__((used)) Word heddle_triton_##name

HEDDLE_EXPORT(my_pe)() { return heddle::my_pe(); }
HEDDLE_EXPORT(n_pes)() { return heddle::n_pes(); }
HEDDLE_EXPORT(team_rank)(Word team) { return heddle::Team{narrow(team)}.rank(); }
HEDDLE_EXPORT(team_size)(Word team) { return heddle::Team{narrow(team)}.size(); }
HEDDLE_EXPORT(team_pe)(Word team, Word rank) { return heddle::Team{narrow(team)}.pe(narrow(rank)); }
HEDDLE_EXPORT(peer_pointer)(Word symmetric, Word pe) {
  return reinterpret_cast<Word>(heddle::peer_pointer(at(symmetric), narrow(pe)));
}

HEDDLE_EXPORT(put)(Word dst, Word src, Word bytes, Word pe) {
  heddle::put(Block{}, at(dst), at(src), bytes, narrow(pe));
  return 0;
}
HEDDLE_EXPORT(get)(Word dst, Word src, Word bytes, Word pe) {
  heddle::get(Block{}, at(dst), at(src), bytes, narrow(pe));
  return 0;
}
HEDDLE_EXPORT(put_signal)(Word dst, Word src, Word bytes, Word signal, Word value, Word adds, Word pe) {
  heddle::put_signal(Block{}, at(dst), at(src), bytes, signal_of(signal, value, adds), narrow(pe));
  return 0;
}
HEDDLE_EXPORT(send_signal)(Word signal, Word value, Word adds, Word pe) {
  once([&] {
    heddle::fence();
    heddle::send_signal(signal_of(signal, value, adds), narrow(pe));
  });
  return 0;
}
HEDDLE_EXPORT(wait_signal)(Word signal, Word value) {
  once([&] { heddle::wait_until(at<uint64_t>(signal), heddle::Compare::ge, static_cast<uint64_t>(value)); });
  return 0;
}
HEDDLE_EXPORT(fence)() {
  once([] { heddle::fence(); });
  return 0;
}
HEDDLE_EXPORT(quiet)() {
  once([] { heddle::quiet(); });
  return 0;
}

HEDDLE_EXPORT(sync)(Word team, Word channel) {
  heddle::sync(Block{}, team_of(team, channel));
  return 0;
}
HEDDLE_EXPORT(barrier)(Word team, Word channel) {
  heddle::barrier(Block{}, team_of(team, channel));
  return 0;
}
HEDDLE_EXPORT(broadcast)(Word team, Word channel, Word dst, Word src, Word bytes, Word root) {
  heddle::broadcast(Block{}, team_of(team, channel), at(dst), at(src), bytes, narrow(root));
  return 0;
}
HEDDLE_EXPORT(all_gather)(Word team, Word channel, Word dst, Word src, Word bytes) {
  heddle::fcollect(Block{}, team_of(team, channel), at(dst), at(src), bytes);
  return 0;
}
HEDDLE_EXPORT(all_to_all)(Word team, Word channel, Word dst, Word src, Word bytes) {
  heddle::alltoall(Block{}, team_of(team, channel), at(dst), at(src), bytes);
  return 0;
}

#define HEDDLE_EXPORT_REDUCTION(name, call, T, Op)                                      \
  HEDDLE_EXPORT(name)(Word team, Word channel, Word dst, Word src, Word count) {        \
    heddle::call(Block{}, team_of(team, channel), at<T>(dst), at<T>(src), count, Op{}); \
    return 0;                                                                           \
  }

// The suffixes are Triton's names of the types.
HEDDLE_EXPORT_REDUCTION(all_reduce_sum_fp16, reduce, __half, heddle::Sum)
HEDDLE_EXPORT_REDUCTION(all_reduce_sum_bf16, reduce, __nv_bfloat16, heddle::Sum)
HEDDLE_EXPORT_REDUCTION(all_reduce_sum_fp32, reduce, float, heddle::Sum)
HEDDLE_EXPORT_REDUCTION(all_reduce_sum_int32, reduce, int32_t, heddle::Sum)
HEDDLE_EXPORT_REDUCTION(all_reduce_max_fp32, reduce, float, heddle::Max)
HEDDLE_EXPORT_REDUCTION(all_reduce_min_fp32, reduce, float, heddle::Min)
HEDDLE_EXPORT_REDUCTION(reduce_scatter_sum_fp16, reducescatter, __half, heddle::Sum)
HEDDLE_EXPORT_REDUCTION(reduce_scatter_sum_bf16, reducescatter, __nv_bfloat16, heddle::Sum)
HEDDLE_EXPORT_REDUCTION(reduce_scatter_sum_fp32, reducescatter, float, heddle::Sum)
