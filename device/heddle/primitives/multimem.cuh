// Typed access to multicast addresses: the switch combines all replicas on a load, and fans a write out.
//
// An access is 4, 8 or 16 bytes and aligned to its size. The multicast and the unicast address of one
// location are aliases: between accesses through the two goes `multimem_fence()`, besides the usual release
// and acquire.
#pragma once

#include <heddle/instructions/multimem.cuh>
#include <heddle/primitives/operators.cuh>

namespace heddle {

/// A multicast address. It cannot be dereferenced, since a plain access to one is undefined.
template <class T>
class Multicast {
 public:
  using element_type = T;

  Multicast() = default;
  /// `address` is from `nvshmemx_mc_ptr`, or lies in a multicast object that the caller mapped.
  __host__ __device__ explicit constexpr Multicast(T* address) : address_(address) {}
  template <class U, class = meta::enable_if_t<meta::is_convertible_v<U*, T*>>>
  __host__ __device__ constexpr Multicast(Multicast<U> other) : address_(other.get()) {}

  [[nodiscard]] __host__ __device__ constexpr T* get() const { return address_; }
  __host__ __device__ explicit constexpr operator bool() const { return address_ != nullptr; }
  template <class Distance>
  __host__ __device__ constexpr Multicast operator+(Distance elements) const {
    return Multicast(address_ + elements);
  }
  /// The same address with another element type.
  template <class U>
  [[nodiscard]] __host__ __device__ Multicast<U> as() const {
    return Multicast<U>(reinterpret_cast<U*>(address_));
  }

 private:
  T* address_ = nullptr;
};

namespace detail {

/// The instruction that `Op` on `Bytes` of `T` would be, on a target that has everything.
template <class T, class Op, int Bytes>
struct MultimemForm {
  static constexpr abi::Operator op = operator_of<Op>;
  static constexpr instr::Operand operand = instr::operand_for(type_of<T>, op, Bytes);
  static constexpr bool exists = operand != instr::Operand::none;
  static constexpr bool has_width = instr::multimem_has_width(operand, Bytes) && sizeof(T) <= Bytes;
  static constexpr bool on_target = !instr::is_fp8(operand) || instr::kHasFamilyForms;
  static constexpr bool has_red = instr::multimem_red_has(operand, op);
};

template <class Form>
HEDDLE_DEVICE constexpr bool require_multimem_form() {
  static_assert(
      Form::exists,
      "multimem lacks this operator for this type. It has Sum, Min and Max for 32- and 64-bit integers, "
      "half, bf16 and fp8; Sum for float and double; And, Or and Xor for integers");
  static_assert(
      !Form::exists || Form::has_width,
      "multimem lacks this width for this type. Integers and double go one at a time (And, Or and Xor "
      "in words of 4 or 8 bytes); float, half, bf16 and fp8 in 4, 8 or 16 bytes");
  return Form::has_width;
}

}  // namespace detail

/// Whether the target being compiled has the instruction.
template <class T, class Op, int Bytes = sizeof(T)>
inline constexpr bool multimem_load_reduce_supported =
    instr::kHasMultimem && detail::MultimemForm<T, Op, Bytes>::has_width &&
    detail::MultimemForm<T, Op, Bytes>::on_target;
template <class T, class Op, int Bytes = sizeof(T)>
inline constexpr bool multimem_reduce_supported =
    instr::kHasMultimem && detail::MultimemForm<T, Op, Bytes>::has_width &&
    detail::MultimemForm<T, Op, Bytes>::has_red;

/// `Op` over all replicas of the `Bytes` at `address`, element by element, as raw bits.
/// The switch combines replicas in no stated order.
template <class Op, int Bytes, MemoryOrder Order = MemoryOrder::weak, MemoryScope Scope = MemoryScope::system,
          Accumulation Sums = Accumulation::wide, class T>
HEDDLE_DEVICE instr::Word<Bytes> multimem_load_reduce(Multicast<T> address) {
  using Form = detail::MultimemForm<T, Op, Bytes>;
  static_assert(Order <= MemoryOrder::acquire, "multimem_load_reduce is weak, relaxed or acquire");
  static_assert(Form::on_target, "multimem has fp8 only on sm_100a, sm_100f and later such targets");
  if constexpr (detail::require_multimem_form<Form>()) {
    constexpr auto kPartial = instr::partial_sum_for(Form::operand, Form::op, Sums);
    return instr::multimem_ld_reduce<Form::operand, Form::op, kPartial, Bytes, Order, Scope>(address.get());
  } else {
    return {};
  }
}

/// The same as a value: one `T`, or a `Value` that holds several, such as float4 or __half2.
template <class Op, class Value = void, MemoryOrder Order = MemoryOrder::weak,
          MemoryScope Scope = MemoryScope::system, Accumulation Sums = Accumulation::wide, class T>
HEDDLE_DEVICE auto multimem_load_reduce(Multicast<T> address) {
  using Result = meta::conditional_t<meta::is_void_v<Value>, meta::remove_cv_t<T>, Value>;
  return instr::bit_cast<Result>(multimem_load_reduce<Op, sizeof(Result), Order, Scope, Sums>(address));
}

/// Writes the bits of `value` to every replica. Up to 8 bytes arrive indivisibly; replicas change one by one.
template <MemoryOrder Order = MemoryOrder::weak, MemoryScope Scope = MemoryScope::system, class T,
          class Value>
HEDDLE_DEVICE void multimem_store(Multicast<T> address, const Value& value) {
  static_assert(!meta::is_const_v<T>, "multimem_store needs a Multicast<T> whose T is not const");
  static_assert(Order != MemoryOrder::acquire && Order != MemoryOrder::acq_rel,
                "multimem_store is weak, relaxed or release");
  static_assert(sizeof(Value) == 4 || sizeof(Value) == 8 || sizeof(Value) == 16,
                "multimem stores 4, 8 or 16 bytes; heddle::copy_to takes any size");
  if constexpr (!meta::is_const_v<T>) instr::multimem_st<sizeof(Value), Order, Scope>(address.get(), &value);
}

/// `replica = Op(replica, value)` in every replica, atomically per element of `T`. `value` is one `T`, or the
/// bits of several. A float sum flushes subnormals.
template <class Op, MemoryOrder Order = MemoryOrder::relaxed, MemoryScope Scope = MemoryScope::system,
          class T, class Value>
HEDDLE_DEVICE void multimem_reduce(Multicast<T> address, const Value& value) {
  using Form = detail::MultimemForm<T, Op, sizeof(Value)>;
  static_assert(!meta::is_const_v<T>, "multimem_reduce needs a Multicast<T> whose T is not const");
  static_assert(Order == MemoryOrder::relaxed || Order == MemoryOrder::release,
                "multimem_reduce is relaxed or release");
  static_assert(!Form::exists || Form::has_red, "multimem_reduce has no fp8, and for other floats only Sum");
  // The value is taken as bits, so 1 for a float or 1.0 for a pair of floats would be garbage.
  static_assert(!meta::is_arithmetic_v<Value> || meta::is_same_v<Value, T> ||
                    (meta::is_integral_v<Value> && meta::is_integral_v<T>),
                "multimem_reduce does not convert: pass a T, or a vector of them");
  if constexpr (detail::require_multimem_form<Form>() && Form::has_red && !meta::is_const_v<T>) {
    instr::multimem_red<Form::operand, Form::op, sizeof(Value), Order, Scope>(address.get(), &value);
  }
}

/// Orders this thread's accesses through multicast addresses against those through unicast ones.
HEDDLE_DEVICE void multimem_fence() { instr::fence_alias(); }

}  // namespace heddle
