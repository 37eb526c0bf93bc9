// A built-in operator that is chosen when a kernel runs. One kernel then serves all operators of a type, and
// integers of either sign, for the price of a branch for each pack.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <heddle/routes/mover.cuh>

namespace heddle {
namespace detail {

struct AnyOperator {
  abi::Operator id;  ///< a premultiplied sum has its factor applied before, and is a plain one here
  abi::Type type;
  int members;

  /// Calls `apply(element, op)` with values of the static types. T is unsigned for any integer.
  template <class T, class Apply>
  HEDDLE_DEVICE void visit(Apply apply) const {
    using abi::Operator;
    if constexpr (meta::is_integral_v<T>) {
      using Signed = meta::make_signed_t<T>;
      if (id == Operator::min && is_signed()) return apply(Signed{}, Min{});
      if (id == Operator::max && is_signed()) return apply(Signed{}, Max{});
    }
    // Bits are combined as bytes, whatever their type.
    if constexpr (meta::is_same_v<T, uint8_t>) {
      if (id == Operator::bit_and) return apply(T{}, And{});
      if (id == Operator::bit_or) return apply(T{}, Or{});
      if (id == Operator::bit_xor) return apply(T{}, Xor{});
    }
    if (id == Operator::min) return apply(T{}, Min{});
    if (id == Operator::max) return apply(T{}, Max{});
    if (id == Operator::prod) return apply(T{}, Prod{});
    apply(T{}, Sum{});
  }

  HEDDLE_DEVICE bool is_signed() const { return static_cast<int>(type) % 2 != 0; }
};
static_assert(static_cast<int>(abi::Type::i8) % 2 != 0 && static_cast<int>(abi::Type::i64) % 2 != 0);

}  // namespace detail

template <>
inline constexpr bool is_builtin<detail::AnyOperator> = true;

namespace detail {

template <class T>
HEDDLE_DEVICE Combination combination_of(const T* /*elements*/, AnyOperator op) {
  const bool scaled = op.id == abi::Operator::premultiplied_sum;
  return {instr::is_bitwise(op.id) ? type_of<T> : op.type, scaled ? abi::Operator::sum : op.id};
}
HEDDLE_DEVICE abi::Operator id_of(AnyOperator op) { return op.id; }

/// All built-in operators hold a type's running result alike, so this keeps that of a sum.
template <class T, class P>
class Accumulator<T, AnyOperator, P> {
  using Total = Accumulator<T, Sum, P>;

 public:
  static constexpr int kRegisters = Total::kRegisters;

  HEDDLE_DEVICE void start(const P& pack) {
    total_.start(pack);
    divisor_ = 0;
  }
  HEDDLE_DEVICE void add(AnyOperator& op, const P& pack, int /*elements*/ = 0) {
    op.visit<T>([&](auto element, auto builtin) {
      auto total = instr::bit_cast<Accumulator<decltype(element), decltype(builtin), P>>(total_);
      total.add(builtin, pack);
      total_ = instr::bit_cast<Total>(total);
    });
    note_divisor(op);
  }
  HEDDLE_DEVICE P result() const {
    return HEDDLE_UNLIKELY(divisor_ != 0) ? divided(total_, divisor_) : total_.result();
  }
  template <class Result>
  HEDDLE_DEVICE auto result_as() const {
    return instr::bit_cast<Values<Result, sizeof(P) / sizeof(T)>>(result());
  }

  HEDDLE_DEVICE WidePack<T, Sum, P> partial() const { return total_.partial(); }
  HEDDLE_DEVICE void resume(const AnyOperator& op, const WidePack<T, Sum, P>& partial) {
    total_.resume(Sum{}, partial);
    divisor_ = 0;
    note_divisor(op);
  }

 private:
  HEDDLE_DEVICE void note_divisor(const AnyOperator& op) {
    if (op.id == abi::Operator::average)
      divisor_ = meta::is_integral_v<T> && op.is_signed() ? -op.members : op.members;
  }

  HEDDLE_DEVICE static P divided(Total total, int divisor) {
    using Item = meta::conditional_t<is_narrow_float<T>, float, T>;
    struct Items {
      Item at[sizeof(Total) / sizeof(Item)];
    };
    auto items = instr::bit_cast<Items>(total);
    if constexpr (meta::is_integral_v<T>) {
      HEDDLE_NO_UNROLL  // a division is long
          for (Item& item : items.at) {
        const bool negative = divisor < 0 && static_cast<meta::make_signed_t<T>>(item) < 0;
        const auto quotient = static_cast<T>(negative ? 0 - item : item) /
                              static_cast<uint32_t>(divisor < 0 ? -divisor : divisor);
        item = static_cast<T>(negative ? 0 - quotient : quotient);
      }
    } else {
      HEDDLE_UNROLL
      for (Item& item : items.at) item /= static_cast<Item>(divisor);
    }
    return instr::bit_cast<Total>(items).result();
  }

  Total total_;
  int divisor_;  ///< 0 for none, and negative for signed integers
};

template <class T>
inline constexpr bool kSwitchReduces<T, AnyOperator> = !(is_narrow_float<T> && sizeof(T) == 1);

/// A multicast source, with the operator that the switch applies to it.
template <class T>
struct CombinedByAny {
  Multicast<const T> address;
  AnyOperator op;
};
template <class T>
inline constexpr int kWidestLoad<Single<CombinedByAny<T>>, AnyOperator> =
    kSwitchWidth<T, meta::conditional_t<sizeof(T) == 1, Or, Sum>, 16>;
template <class T>
HEDDLE_DEVICE const T* raw(CombinedByAny<T> source) {
  return source.address.get();
}
template <class T>
HEDDLE_DEVICE Single<CombinedByAny<T>> combined_by(Multicast<const T> address, AnyOperator op) {
  return {{address, op}};
}
template <class P, class Op, class T>
HEDDLE_DEVICE P load_pack(CombinedByAny<T> source, uint64_t at) {
  P pack{};
  source.op.template visit<T>([&](auto element, auto op) {
    using Element = decltype(element);
    if constexpr (kSwitchReduces<Element, decltype(op)>)
      pack = load_pack<P, decltype(op)>(source.address.template as<const Element>(), at);
  });
  return pack;
}

}  // namespace detail
}  // namespace heddle
