// Loads and stores one pack at an ordinary or a multicast address, `at` bytes further on, or hands it to a
// function.
#pragma once

#include <heddle/primitives/pack.cuh>
#include <heddle/primitives/sides.cuh>

namespace heddle::detail {

template <class Word, class T>
HEDDLE_DEVICE Word* word_at(T* address, uint64_t at) {
  return reinterpret_cast<Word*>(reinterpret_cast<uintptr_t>(address) + at);
}

template <class P, class Op, class T>
HEDDLE_DEVICE P load_pack(T* address, uint64_t at) {
  P pack;
  HEDDLE_UNROLL
  for (int i = 0; i < P::kWords; ++i)
    pack.words[i] = instr::load(word_at<const typename P::Word>(address, at) + i);
  return pack;
}

template <class P, class T>
HEDDLE_DEVICE void store_pack(T* address, uint64_t at, const P& pack) {
  HEDDLE_UNROLL
  for (int i = 0; i < P::kWords; ++i) instr::store(word_at<typename P::Word>(address, at) + i, pack.words[i]);
}

/// `number`, known only once all of `packs` have arrived. To save registers, ptxas would otherwise combine
/// some before it loads the rest, and so wait twice.
template <class Packs>
HEDDLE_DEVICE int after_all(const Packs& packs, int number) {
  uint32_t all = 0;
  HEDDLE_UNROLL
  for (uint32_t at = 0; at < sizeof packs; at += sizeof(instr::Word16)) {
    uint32_t word;
    memcpy(&word, reinterpret_cast<const char*>(&packs) + at, sizeof word);
    all |= word;
  }
  return static_cast<int>(instr::only_after(all, number));
}

/// True, in the same way.
template <class Packs>
HEDDLE_DEVICE bool all_loaded(const Packs& packs) {
  return after_all(packs, 1) != 0;
}

/// Hands the pack that starts `at` bytes in to a function, element by element.
template <class Function, class T, class Op, class P>
HEDDLE_DEVICE void consume(const FunctionSide<Function>& consumer, uint64_t at,
                           const Accumulator<T, Op, P>& total) {
  const auto results = total.template result_as<Wide<T, Op>>();
  Function function = consumer.function;
  HEDDLE_UNROLL
  for (uint32_t e = 0; e < sizeof(P) / sizeof(T); ++e)
    function(consumer.first + at / sizeof(T) + e, element_of<Wide<T, Op>>(results, e));
}

/// The widest load-reduce of T, up to `kBytes`. At least 4, where an unsupported one explains itself.
template <class T, class Op, int kBytes>
inline constexpr int kSwitchWidth = kBytes >= 16 && MultimemForm<T, Op, 16>::has_width ? 16
                                    : kBytes >= 8 && MultimemForm<T, Op, 8>::has_width ? 8
                                                                                       : 4;

template <class P, class Op, class T>
HEDDLE_DEVICE P load_pack(Multicast<T> address, uint64_t at) {
  constexpr int kWidth = kSwitchWidth<meta::remove_cv_t<T>, Op, sizeof(P)>;
  const uintptr_t first = reinterpret_cast<uintptr_t>(address.get()) + at;
  const auto load = [](uintptr_t word) {
    return multimem_load_reduce<Op, kWidth>(Multicast<T>(reinterpret_cast<T*>(word)));
  };
  if constexpr (sizeof(P) < 4) {
    // The switch reads whole words. Elements are reduced apart, so the neighbours do no harm.
    return instr::bit_cast<P>(
        static_cast<instr::Word<sizeof(P)>>(load(first - first % 4) >> (first % 4 * 8)));
  } else {
    Pack<sizeof(P), kWidth> pieces;
    HEDDLE_UNROLL
    for (int i = 0; i < pieces.kWords; ++i) pieces.words[i] = load(first + i * kWidth);
    return instr::bit_cast<P>(pieces);
  }
}

/// The switch writes whole words. Clearing and then setting the bits in `mask` leaves each replica's others
/// as they are, whoever writes them meanwhile.
HEDDLE_DEVICE void store_bits(Multicast<uint32_t> word, uint32_t bits, uint32_t mask) {
  multimem_reduce<And>(word, ~mask);
  multimem_reduce<Or>(word, bits);
}

template <class P, class T>
HEDDLE_DEVICE void store_pack(Multicast<T> address, uint64_t at, const P& pack) {
  using Word = typename P::Word;
  HEDDLE_UNROLL
  for (int i = 0; i < P::kWords; ++i) {
    Word* target = word_at<Word>(address.get(), at) + i;
    if constexpr (sizeof(Word) >= 4) {
      multimem_store(Multicast<Word>(target), pack.words[i]);
    } else {
      const auto inside = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(target) % 4);
      const Multicast<uint32_t> word(
          reinterpret_cast<uint32_t*>(reinterpret_cast<uintptr_t>(target) - inside));
      store_bits(word, uint32_t{pack.words[i]} << (inside * 8),
                 uint32_t{static_cast<Word>(~0U)} << (inside * 8));
    }
  }
}

}  // namespace heddle::detail
