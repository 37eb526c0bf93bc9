// From a caller's arguments to the Collective that an algorithm is given.
#pragma once

#include <heddle/collectives/run.cuh>

namespace heddle::detail {

/// The type of the elements: what a pointer among the sides points to, or else what the source returns.
template <class Sink, class Source>
HEDDLE_DEVICE auto* elements_of([[maybe_unused]] Sink sink, [[maybe_unused]] Source source) {
  if constexpr (meta::is_pointer_v<Source>) {
    return const_cast<meta::remove_cv_t<meta::remove_pointer_t<Source>>*>(source);
  } else if constexpr (meta::is_pointer_v<Sink>) {
    return sink;
  } else {
    return static_cast<meta::decay_t<decltype(source(size_t{0}))>*>(nullptr);
  }
}

/// The type in which memory of T is moved or combined. Types that give the same bits share one.
template <class T, class Op, class = void>
struct Moved {
  using type = T;
};
template <class T>
struct Moved<T, NoOperator> {
  using type = instr::Word<word_for(alignof(T))>;
};
template <class T, class Op>
struct Moved<T, Op,
             meta::enable_if_t<is_builtin<Op> && meta::is_integral_v<T> && !meta::is_same_v<T, bool> &&
                               sizeof(T) <= 8>> {
  using Unsigned = instr::Word<is_bitwise<Op> ? 1 : sizeof(T)>;
  static constexpr bool kOrdersSigned = meta::is_signed_v<T> && instr::is_ordering(Op::id);
  using type = meta::conditional_t<kOrdersSigned, meta::make_signed_t<Unsigned>, Unsigned>;
};

template <class T, class Sized = meta::conditional_t<meta::is_void_v<T>, char, T>>
HEDDLE_DEVICE Given given_as(size_t count) {
  return {count, sizeof(Sized), alignof(Sized), type_of<T>};
}

template <abi::Kind kKind, class Sink, class Source, class Op = NoOperator>
HEDDLE_DEVICE auto collective_of(Sink sink, Source source, size_t count, int root = 0, Op op = {}) {
  using Element = meta::remove_pointer_t<decltype(elements_of(sink, source))>;
  using Sized = meta::conditional_t<meta::is_void_v<Element>, char, Element>;
  const uint64_t bytes = saturated_bytes(count, sizeof(Sized));
  if constexpr (meta::is_pointer_v<Sink> && meta::is_pointer_v<Source>) {
    static_assert(meta::is_same_v<Sink, Element*>,
                  "the destination and the source must have one element type");
    using T = typename Moved<Sized, Op>::type;
    return Collective<kKind, T, T*, const T*, Op>{
        reinterpret_cast<T*>(sink), reinterpret_cast<const T*>(source), bytes / sizeof(T), op, root,
        given_as<Element>(count)};
  } else {
    // Another member may pass pointers, whose bytes lie packed in the lines.
    static_assert(!meta::is_same_v<Op, NoOperator> || kLargestMailboxElement % sizeof(Element) == 0,
                  "to copy from or to a function, use elements of 1, 2, 4, 8, 16 or 32 bytes");
    return Collective<kKind, Element, Sink, Source, Op>{sink, source, bytes / sizeof(Element),
                                                        op,   root,   given_as<Element>(count)};
  }
}

}  // namespace heddle::detail
