// Every kind of collective through the C++ API, chosen at run time.
#pragma once

#include <heddle/device.cuh>

#include "tests/collectives/driver/perform.cuh"

namespace heddle::test {

template <class T, class Group, class Op>
__device__ void reduce_elements(Group group, const Step& s, Op op) {
  const Team team(s.team, s.channel);
  auto* dst = reinterpret_cast<T*>(s.dst);
  const auto* src = reinterpret_cast<const T*>(s.src);
  if (s.kind == Kind::reduce) {
    reduce(group, team, dst, src, s.count, op);
  } else {
    reducescatter(group, team, dst, src, s.count, op);
  }
}

/// What a sync or barrier then has to order. The group's last threads put, since its first ones signal.
__device__ __noinline__ inline void put_to_members(uint32_t thread, uint32_t threads, const Step& s) {
  const Team team(s.team);
  for (auto rank = static_cast<int>(threads - 1 - thread); rank < team.size() && s.count != 0;
       rank += static_cast<int>(threads)) {
    put(Thread{}, s.dst + team.rank() * s.src_bytes, s.input, s.src_bytes, team.pe(rank));
    if (s.kind == Kind::sync) quiet();
  }
}

struct CoreCalls {
  template <class Group>
  __device__ static int make(Group group, const Step& s) {
    const Team team(s.team, s.channel);
    const size_t bytes = s.count * s.element_bytes;
    const char* src = s.src;
    switch (s.kind) {
      case Kind::sync:
        put_to_members(group.rank(), group.size(), s);
        sync(group, team);
        return 0;
      case Kind::barrier:
        put_to_members(group.rank(), group.size(), s);
        barrier(group, team);
        return 0;
      case Kind::alltoall:
        alltoall(group, team, s.dst, src, bytes);
        return 0;
      case Kind::broadcast:
        broadcast(group, team, s.dst, src, bytes, s.root);
        return 0;
      case Kind::fcollect:
        fcollect(group, team, s.dst, src, bytes);
        return 0;
      case Kind::alltoalls:
        alltoalls(group, team, reinterpret_cast<uint16_t*>(s.dst), reinterpret_cast<const uint16_t*>(src),
                  s.dst_stride, s.src_stride, s.count);
        return 0;
      case Kind::alltoallv: {
        const size_t members = team.size();
        const Splits<size_t> splits{s.table, s.variant == kPacked ? nullptr : s.table + members,
                                    s.table + 2 * members, s.table + 3 * members};
        alltoallv(group, team, reinterpret_cast<uint16_t*>(s.dst), s.count * members,
                  reinterpret_cast<const uint16_t*>(src), splits);
        return 0;
      }
      default:
        break;
    }
    if (s.op != abi::Operator::sum) return -1;
    switch (s.type) {
      case abi::Type::f32:
        reduce_elements<float>(group, s, Sum{});
        return 0;
      case abi::Type::bf16:
        reduce_elements<__nv_bfloat16>(group, s, Sum{});
        return 0;
      case abi::Type::u8:
        reduce_elements<uint8_t>(group, s, Sum{});
        return 0;
      default:
        return -1;
    }
  }
};

}  // namespace heddle::test
