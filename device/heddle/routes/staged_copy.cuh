// Copies from local memory to members, through two stages of shared memory: while one is sent, the next
// fills.
#pragma once

#include <heddle/routes/staged_link.cuh>

namespace heddle::detail::engine {

/// Both addresses and `bytes` are multiples of the word.
template <class Word, class Group>
HEDDLE_DEVICE void load_words(Group group, char* staged, const char* src, uint32_t bytes) {
  constexpr uint32_t kInFlight = 4;
  const uint32_t stride = group.size() * sizeof(Word);
  HEDDLE_NO_UNROLL
  for (uint32_t at = group.rank() * sizeof(Word); at < bytes; at += kInFlight * stride) {
    Word words[kInFlight] = {};
    HEDDLE_UNROLL
    for (uint32_t i = 0; i < kInFlight; ++i) {
      if (at + i * stride < bytes)
        words[i] = instr::load(reinterpret_cast<const Word*>(src + (at + i * stride)));
    }
    HEDDLE_UNROLL
    for (uint32_t i = 0; i < kInFlight; ++i) {
      if (at + i * stride < bytes) *reinterpret_cast<Word*>(staged + (at + i * stride)) = words[i];
    }
  }
}

/// Brings `bytes` from `src` to `staged`. The bulk engine takes what is aligned alike on both sides and in
/// global memory; threads take the rest, and never read outside `src`.
template <class Group>
HEDDLE_DEVICE void fill(Group group, const Link& link, char* staged, const char* src, uint32_t bytes) {
  const uint32_t shift = phase_of(src) ^ phase_of(staged);
  const uint32_t to_aligned = (16 - phase_of(staged)) % 16;
  const uint32_t head = to_aligned < bytes ? to_aligned : bytes;
  const uint32_t body = (bytes - head) / 16 * 16;
  if (shift % 4 != 0) {
    load_words<uint8_t>(group, staged + head, src + head, body);
  } else if (shift != 0 || !instr::is_global(src)) {
    load_words<uint32_t>(group, staged + head, src + head, body);
  } else if (body != 0 && group.rank() == group.size() - 1) {  // the first threads are busy sending
    instr::fence_async();  // the threads' writes to `src`, and their use of the stage, before the engine's
    issue_get(link.tracker(), staged + head, port_of(state().my_pe, false), src + head, body);
  }
  HEDDLE_NO_UNROLL
  for (uint32_t i = group.rank(); i < bytes - body; i += group.size()) {
    const uint32_t at = i < head ? i : i + body;
    staged[at] = instr::load(src + at);
  }
}

/// What is left of a copy. Taken by reference, so that it waits on the stack while the group does.
struct Copy {
  Link link;
  char* dst;
  const char* src;
  uint64_t bytes;
  Receivers to;
  bool second_stage;

  HEDDLE_DEVICE uint32_t stage_bytes() const { return link.data_bytes() / 2 / 16 * 16; }
  HEDDLE_DEVICE char* staged() const {
    return link.data() + (second_stage ? stage_bytes() : 0) + phase_of(dst);
  }
  /// Of the next piece. Only the first can start inside 16 bytes, and only the last can end there.
  HEDDLE_DEVICE uint32_t length() const {
    const uint32_t at_most = bytes < stage_bytes() ? static_cast<uint32_t>(bytes) : stage_bytes();
    return length_within(phase_of(dst), at_most, stage_bytes());
  }
};

template <class Group>
HEDDLE_OUTLINE void send_piece(Group group, Copy& copy) {
  const uint32_t length = copy.length();
  send(group, copy.link, copy.to, copy.dst, copy.staged(), length);
  copy.second_stage = !copy.second_stage;
  copy.dst += length;
  copy.src += length;
  copy.bytes -= length;
}

template <class Group>
HEDDLE_OUTLINE void staged_copy(Group group, Link link, Receivers to, char* dst, const char* src,
                                uint64_t bytes) {
  if (bytes == 0 || to.count == 0) return;
  Copy copy{link, dst, src, bytes, to, false};
  claim(group, link, kLeastStagingBytes);
  open_workspace(group, copy.link.space());
  HEDDLE_NO_UNROLL
  while (copy.bytes != 0) {
    fill(group, copy.link, copy.staged(), copy.src, copy.length());
    settle(group, copy.link, false);  // this stage is full, and the other has been read
    send_piece(group, copy);
  }
  finish(group, copy.link);
}

/// A copy with a source for each member. A stage has a cell for each of as many members as fit.
struct Deal {
  Copy copy;  ///< to the members of the present stage
  uint64_t stride;
  uint32_t cell_bytes;

  HEDDLE_DEVICE int member(uint32_t cell) const {
    const int steps = copy.link.team.rank() + copy.to.first + static_cast<int>(cell);
    return steps - (steps < copy.link.team.size() ? 0 : copy.link.team.size());
  }
};

template <class Group>
HEDDLE_OUTLINE void fill_cells(Group group, Deal& deal) {
  Copy& copy = deal.copy;
  copy.to.count = static_cast<int16_t>(
      least<uint32_t>(copy.stage_bytes() / deal.cell_bytes, copy.link.team.size() + 1 - copy.to.first));
  HEDDLE_NO_UNROLL
  for (int cell = 0; cell < copy.to.count; ++cell) {
    fill(group, copy.link, copy.staged() + cell * deal.cell_bytes, copy.src + deal.member(cell) * deal.stride,
         copy.length());
  }
}

template <class Group>
HEDDLE_OUTLINE void send_cells(Group group, Deal& deal) {
  Copy& copy = deal.copy;
  const uint32_t length = copy.length();
  HEDDLE_NO_UNROLL
  for (const uint32_t cell : share_of(group, copy.to.count)) {
    instr::fence_async_shared();  // the threads' writes to the cell before the engine reads it
    write_ragged(copy.link, copy.link.port(deal.member(cell)), copy.dst,
                 copy.staged() + cell * deal.cell_bytes, length);
  }
  copy.second_stage = !copy.second_stage;
  copy.to.first = static_cast<int16_t>(copy.to.first + copy.to.count);
  if (copy.to.first <= copy.link.team.size()) return;
  copy.to.first = 1;
  copy.dst += length;
  copy.src += length;
  copy.bytes -= length;
}

/// From the right-hand neighbour on, so that the members' writes spread over the links.
template <class Group>
HEDDLE_OUTLINE void staged_deal(Group group, Link link, char* dst, const char* src, uint64_t stride,
                                uint64_t bytes) {
  if (bytes == 0) return;
  claim(group, link, kLeastStagingBytes);
  Deal deal{{link, dst, src, bytes, {1, 0, false}, false}, stride, 0};
  Copy& copy = deal.copy;
  deal.cell_bytes = round_up_16(phase_of(dst) + copy.length());
  open_workspace(group, copy.link.space());
  HEDDLE_NO_UNROLL
  while (copy.bytes != 0) {
    fill_cells(group, deal);
    settle(group, copy.link, false);  // this stage is full, and the other has been read
    send_cells(group, deal);
  }
  finish(group, copy.link);
}

/// Elements of `size` bytes that lie apart: the distances are in bytes.
struct Scatter {
  int64_t dst_distance;
  int64_t src_distance;
  uint32_t size;
};

/// Each element takes a write of its own, so every thread stages and sends one in each step.
template <class Group>
HEDDLE_OUTLINE void staged_scatter(Group group, Link link, int rank, char* dst, const char* src,
                                   Scatter scatter, uint64_t count) {
  if (count == 0) return;
  const uint32_t cell_bytes = round_up_16(scatter.size) + 16;
  claim(group, link,
        cell_bytes > kLeastStagingBytes - kStagingHeaderBytes ? kStagingHeaderBytes + cell_bytes
                                                              : kLeastStagingBytes);
  open_workspace(group, link.space());
  const uint32_t cells =
      link.data_bytes() / cell_bytes < group.size() ? link.data_bytes() / cell_bytes : group.size();
  HEDDLE_NO_UNROLL
  for (uint64_t first = 0; first < count; first += cells) {
    if (group.rank() < cells && first + group.rank() < count) {
      const auto index = static_cast<int64_t>(first + group.rank());
      char* to = dst + index * scatter.dst_distance;
      char* staged = link.data() + group.rank() * cell_bytes + phase_of(to);
      HEDDLE_NO_UNROLL
      for (uint32_t i = 0; i < scatter.size; ++i)
        staged[i] = instr::load(src + index * scatter.src_distance + i);
      instr::fence_async_shared();  // those writes before the engine reads them
      write_ragged(link, link.port(rank), to, staged, scatter.size);
    }
    settle(group, link, false);
  }
  finish(group, link);
}

}  // namespace heddle::detail::engine
