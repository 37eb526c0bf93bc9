#include "runtime/network/target.hpp"

#include <cuda_fp16.h>

#include <bit>
#include <heddle/abi/overlap.hpp>
#include <utility>

#include "bootstrap/transport/wire.hpp"

namespace heddle::runtime::network {
namespace {

using abi::Opcode;

/// Every copy starts at such a boundary of the staging memory, so that a word moves as one access.
constexpr size_t kStagingAlignment = 64;

template <class Float, class Bits>
uint64_t sum_of(uint64_t a, uint64_t b) {
  return std::bit_cast<Bits>(std::bit_cast<Float>(static_cast<Bits>(a)) +
                             std::bit_cast<Float>(static_cast<Bits>(b)));
}

uint64_t updated(uint64_t old, const Message& request) {
  switch (request.update) {
    case abi::Update::set:
      return request.value;
    case abi::Update::add:
      return old + request.value;
    case abi::Update::float_add:
      return (request.bytes == 2   ? sum_of<__half, uint16_t>
              : request.bytes == 4 ? sum_of<float, uint32_t>
                                   : sum_of<double, uint64_t>)(old, request.value);
    case abi::Update::bit_and:
      return old & request.value;
    case abi::Update::bit_or:
      return old | request.value;
    case abi::Update::bit_xor:
      return old ^ request.value;
    case abi::Update::compare_swap:
      return old == request.expected ? request.value : old;
    default:
      return old;
  }
}

uint64_t word_at(const char* staged, size_t bytes) {
  uint64_t word = 0;
  std::memcpy(&word, staged, bytes);
  return word;
}

}  // namespace

void Target::check(const Message& request, std::string_view data) const {
  const bool is_chunk = request.opcode == Opcode::put || request.opcode == Opcode::get;
  if (request.opcode < Opcode::hold && request.bytes != 0 &&
      request.bytes <= (is_chunk ? abi::kChunkBytes : 8) && request.offset <= span_ &&
      request.bytes <= span_ - request.offset &&
      data.size() == (request.opcode == Opcode::put ? request.bytes : 0)) {
    return;
  }
  throw Error(Status::invalid_value,
              "PE " + std::to_string(request.from) +
                  " asked for memory outside the heap. Build its kernels with checks on.");
}

/// For a request, and for writing a word back before and after it.
void Target::make_room(size_t bytes) {
  if (staged_ + bytes + 3 * kStagingAlignment > kStagingBytes) finish();
}

char* Target::stage(size_t bytes) {
  char* const room = staging_ + staged_;
  staged_ += (bytes + kStagingAlignment - 1) / kStagingAlignment * kStagingAlignment;
  return room;
}

void Target::write(uint64_t offset, std::string_view bytes) {
  char* const staged = stage(bytes.size());
  bytes.copy(staged, bytes.size());
  copies_.to_device(local_ + offset, staged, bytes.size());
}

const char* Target::read(uint64_t offset, size_t bytes) {
  char* const staged = stage(bytes);
  copies_.to_host(staged, local_ + offset, bytes);
  return staged;
}

void Target::write_word_back() {
  if (word_ && word_->changed)
    write(word_->offset, bootstrap::bytes_of(word_->value).substr(0, word_->bytes));
  word_.reset();
}

uint64_t Target::apply(const Message& request) {
  if (!word_ || word_->offset != request.offset || word_->bytes != request.bytes) {
    write_word_back();
    const char* staged = read(request.offset, request.bytes);
    copies_.finish();
    word_ = Word{request.offset, request.bytes, word_at(staged, request.bytes)};
  }
  const uint64_t old = word_->value;
  word_->value = updated(old, request) & ~uint64_t{0} >> (64 - 8 * request.bytes);
  word_->changed |= word_->value != old;
  return old;
}

void Target::start(const Message& request, std::string_view data) {
  if (request.opcode != Opcode::put && !data.empty()) put_ahead(request, std::exchange(data, {}));
  carry_out(request, data);
  confirm(request);
}

// The put writes the latest atomic's word back first. But `request` came before any kernel could see that
// and reset the word, so its value still serves. That spares a stream of signalled puts a read for each.
void Target::put_ahead(const Message& request, std::string_view data) {
  const std::optional<Word> before = word_;
  carry_out({.offset = request.data_offset,
             .bytes = static_cast<uint32_t>(data.size()),
             .from = request.from,
             .opcode = Opcode::put},
            data);
  const bool is_same_word = before && before->offset == request.offset && before->bytes == request.bytes;
  if (request.update == abi::Update::add && is_same_word && before->changed &&
      !abi::overlap(request.offset, request.bytes, request.data_offset, data.size())) {
    word_ = before;
  }
}

void Target::carry_out(const Message& request, std::string_view data) {
  check(request, data);
  make_room(request.bytes);
  // A set that returns nothing is a plain store, and needs no read.
  const bool stores = request.opcode == Opcode::store ||
                      (request.opcode == Opcode::update && request.update == abi::Update::set);
  const bool atomic = !stores && (request.opcode == Opcode::update || request.opcode == Opcode::fetch_update);
  Answer answer{request.from,
                {.sequence = request.sequence,
                 .position = request.position,
                 .bytes = request.bytes,
                 .kind = Message::answer,
                 .opcode = request.opcode},
                nullptr};
  if (atomic) {
    answer.message.value = apply(request);
  } else {
    write_word_back();
    if (abi::is_held(request.opcode)) {
      answer.staged = read(request.offset, request.bytes);
    } else {
      write(request.offset, stores ? bootstrap::bytes_of(request.value).substr(0, request.bytes) : data);
    }
  }
  if (abi::is_held(request.opcode)) answers_.push_back(answer);
}

void Target::store_now(uint64_t offset, std::string_view word) {
  make_room(word.size());
  write_word_back();
  write(offset, word);
  finish();
}

void Target::try_finish() {
  write_word_back();
  if (staged_ == 0 || copies_.try_finish()) reply();
}

void Target::finish() {
  write_word_back();
  if (staged_ != 0) copies_.finish();
  reply();
}

void Target::reply() {
  for (const auto& [pe, sequence] : receipts_) messages_.note_applied(pe, sequence);
  for (auto& [pe, message, staged] : answers_) {
    if (message.opcode == Opcode::load) message.value = word_at(staged, message.bytes);
    messages_.send_reply(pe, message,
                         message.opcode == Opcode::get ? std::string_view(staged, message.bytes) : "");
  }
  answers_.clear();
  receipts_.clear();
  staged_ = 0;
}

}  // namespace heddle::runtime::network
