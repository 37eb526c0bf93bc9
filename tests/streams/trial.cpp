#include "tests/streams/trial.hpp"

#include <cstring>

#include "tests/support/data.hpp"

namespace heddle::test {
namespace {

bool reduces(Kind kind) {
  return kind == Kind::reduce || kind == Kind::reducescatter || kind == Kind::reduce_to_root;
}
bool exchanges(Kind kind) { return kind == Kind::alltoall || kind == Kind::alltoalls; }
bool is_signed(Type type) {
  return type == Type::i8 || type == Type::i16 || type == Type::i32 || type == Type::i64;
}

/// Of a premultiplied sum: a power of two, so that no product is rounded.
double factor_of(int rank) { return rank % 2 == 0 ? 2 : -1; }

size_t offset_of(const Recipe& r, Memory memory) {
  return (r.offset + (memory == Memory::local && r.offset % 2 != 0 ? std::max(r.team.rank(), 0) : 0)) *
         size_of(r.type);
}

}  // namespace

Trial::Trial(Recipe recipe)
    : r_(std::move(recipe)),
      size_(size_of(r_.type)),
      src_count_(r_.count * r_.src_stride *
                 (exchanges(r_.kind) || r_.kind == Kind::reducescatter ? r_.team.size() : 1)),
      dst_count_(r_.count * r_.dst_stride *
                 (exchanges(r_.kind) || r_.kind == Kind::fcollect ? r_.team.size() : 1)),
      src_(r_.src_memory, std::max(src_count_, r_.in_place ? dst_count_ : 0) * size_,
           offset_of(r_, r_.src_memory)),
      dst_(r_.dst_memory, r_.in_place ? 0 : dst_count_ * size_, offset_of(r_, r_.dst_memory)) {
  load();
}

char* Trial::src() const {
  return src_.data() + (r_.in_place && r_.kind == Kind::fcollect ? r_.team.rank() * r_.count * size_ : 0);
}

char* Trial::dst() const {
  if (!r_.in_place) return dst_.data();
  return src_.data() + (r_.kind == Kind::reducescatter ? r_.team.rank() * r_.count * size_ : 0);
}

Bits Trial::input(int rank, size_t index) const {
  if (r_.rounds) return rounding_input(r_.type, noise(rank, index, round_));
  const bool sums = r_.op == Operator::average || r_.op == Operator::premultiplied_sum;
  return exact_input(r_.type, sums ? Operator::sum : r_.op, noise(rank, index, round_));
}

Bits Trial::combined(size_t index) const {
  std::vector<Bits> inputs;
  double sum = 0;
  for (int rank = 0; rank < r_.team.size(); ++rank) {
    inputs.push_back(input(rank, index));
    if (is_floating(r_.type))
      sum += to_double(r_.type, inputs.back()) * (r_.op == Operator::premultiplied_sum ? factor_of(rank) : 1);
  }
  if (r_.op == Operator::premultiplied_sum) return from_double(r_.type, sum);
  if (r_.op != Operator::average) return fold(r_.type, r_.op, inputs);
  if (is_floating(r_.type)) {
    const double mean = sum / r_.team.size();
    return from_double(r_.type, r_.type == Type::f64 ? mean : static_cast<float>(mean));
  }
  const Bits total = fold(r_.type, Operator::sum, inputs);
  if (!is_signed(r_.type)) return total / r_.team.size();
  const size_t unused = 64 - 8 * size_;
  return static_cast<Bits>((static_cast<int64_t>(total << unused) >> unused) / r_.team.size()) << unused >>
         unused;
}

std::optional<Bits> Trial::expected(size_t index) const {
  const int rank = r_.team.rank();
  if (index % r_.dst_stride != 0 || (r_.kind == Kind::reduce_to_root && rank != r_.root)) return std::nullopt;
  index /= r_.dst_stride;
  if (reduces(r_.kind)) return combined(r_.kind == Kind::reducescatter ? rank * r_.count + index : index);
  if (r_.kind == Kind::broadcast) return input(r_.root, index);
  const size_t in_source = (exchanges(r_.kind) ? rank * r_.count : 0) + index % r_.count;
  return input(static_cast<int>(index / r_.count), in_source * r_.src_stride);
}

void Trial::load() {
  if (r_.team.rank() < 0) return;
  ++round_;
  src_.poison();
  dst_.poison();
  std::vector<char> bytes(src_count_ * size_);
  for (size_t i = 0; i < src_count_; ++i) {
    const Bits bits = input(r_.team.rank(), i);
    std::memcpy(&bytes[i * size_], &bits, size_);
  }
  upload(src(), bytes.data(), bytes.size());
}

void Trial::enqueue(cudaStream_t stream) const {
  if (r_.team.rank() < 0) return;
  const host::Reduction reduction{reduces(r_.kind) ? r_.op : Operator::none, factor_of(r_.team.rank())};
  host::calls::collective("the trial",
                          {r_.kind, r_.team.handle(), dst(), src(), r_.count, r_.type, size_, reduction,
                           r_.root, r_.dst_stride, r_.src_stride},
                          {stream, r_.channel, r_.max_blocks});
}

testing::AssertionResult Trial::verify() const {
  if (r_.team.rank() < 0) return testing::AssertionSuccess();
  const auto failure = [&] {
    const auto name = [](Memory memory) { return memory == Memory::local ? "local" : "symmetric"; };
    return testing::AssertionFailure()
           << "kind " << static_cast<int>(r_.kind) << " of " << r_.count << " " << name_of(r_.type)
           << " by operator " << static_cast<int>(r_.op) << " on " << r_.team.size() << " members, from "
           << name(r_.src_memory) << " to " << (r_.in_place ? "itself" : name(r_.dst_memory)) << " at offset "
           << r_.offset << ", channel " << r_.channel << ", up to " << r_.max_blocks << " blocks: ";
  };
  std::vector<char> bytes(dst_count_ * size_);
  download(bytes.data(), dst(), bytes.size());
  for (size_t i = 0; i < dst_count_; ++i) {
    Bits found = 0;
    Bits untouched = 0;
    std::memcpy(&found, &bytes[i * size_], size_);
    std::memset(&untouched, kPoison, size_);
    const Bits wanted = expected(i).value_or(r_.in_place ? input(r_.team.rank(), i) : untouched);
    const bool both_zero =
        is_floating(r_.type) && to_double(r_.type, found) == 0 && to_double(r_.type, wanted) == 0;
    if (found != wanted && !both_zero)
      return failure() << "element " << i << " is " << found << ", not " << wanted;
  }
  return src_.guards_intact() && dst_.guards_intact() ? testing::AssertionSuccess()
                                                      : failure() << "a guard was written";
}

}  // namespace heddle::test
