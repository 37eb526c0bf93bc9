#include "runtime/network/direct_moves.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "runtime/cuda/driver.hpp"

namespace heddle::runtime::network {

void flush_adapter_writes() {
  HEDDLE_CU(FlushGPUDirectRDMAWrites, CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX,
            CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_ALL_DEVICES);
}

void DirectMoves::add_chunk(uint64_t offset, uint64_t bytes) {
  int capable = 0;
  HEDDLE_CU(PointerGetAttribute, &capable, CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE,
            as_address(local_ + offset));
  if (capable == 0) {
    throw Error(
        Status::not_supported,
        "the memory is not capable of GPUDirect RDMA. Create it with allocFlags.gpuDirectRDMACapable.");
  }
  chunks_.emplace(offset, Chunk{offset + bytes, engine_.register_memory(local_ + offset, bytes)});
}

const DirectMoves::Chunk& DirectMoves::chunk_at(uint64_t offset) const {
  const auto behind = chunks_.upper_bound(offset);
  if (behind != chunks_.begin() && offset < std::prev(behind)->second.end) return std::prev(behind)->second;
  throw Error(Status::invalid_value,
              "a put or get names a part of the heap that has no memory. Was it unregistered?");
}

std::string_view DirectMoves::prepare(Message& request) const {
  const Chunk& own = chunk_at(request.value);
  request.bytes = static_cast<uint32_t>(std::min<uint64_t>(
      {request.bytes, own.end - request.value, chunk_at(request.offset).end - request.offset}));
  request.value = as_address(local_ + request.value);
  return own.registration->key();
}

void DirectMoves::start(const Message& request, std::string_view key) {
  const Chunk& own = chunk_at(request.offset);
  if (request.bytes > own.end - request.offset)
    throw Error(Status::internal,
                "PE " + std::to_string(request.from) + " asked for a move across two chunks.");
  under_way_.emplace(++tickets_, request);
  engine_.start_move({.ticket = tickets_,
                      .pe = request.from,
                      .writes = request.opcode == abi::Opcode::get_direct,
                      .local = local_ + request.offset,
                      .registration = *own.registration,
                      .remote = request.value,
                      .key = key,
                      .bytes = request.bytes});
}

bool DirectMoves::finish(OrderedMessages& messages) {
  const std::vector<uint64_t> tickets = engine_.take_finished_moves();
  for (const uint64_t ticket : tickets) {
    Message answer = under_way_.extract(ticket).mapped();
    if (answer.opcode == abi::Opcode::put_direct) flush_adapter_writes();
    answer.kind = Message::answer;
    messages.send_reply(answer.from, answer, "");
  }
  return !tickets.empty();
}

}  // namespace heddle::runtime::network
