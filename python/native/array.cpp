#include "python/native/array.hpp"

#include <fmt/core.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>

#include "python/native/gate.hpp"

namespace heddle::python {
namespace {

using abi::Type;
using Code = nb::dlpack::dtype_code;

struct DtypeRow {
  std::string_view name;
  Type type;
  Code code;
  uint8_t bits;

  [[nodiscard]] nb::dlpack::dtype in_dlpack() const { return {static_cast<uint8_t>(code), bits, 1}; }
};

constexpr auto kDtypes = std::to_array<DtypeRow>({
    {"float32", Type::f32, Code::Float, 32},
    {"bfloat16", Type::bf16, Code::Bfloat, 16},
    {"float16", Type::f16, Code::Float, 16},
    {"float64", Type::f64, Code::Float, 64},
    {"float8_e4m3fn", Type::e4m3, Code::Float8_E4M3FN, 8},
    {"float8_e5m2", Type::e5m2, Code::Float8_E5M2, 8},
    {"int8", Type::i8, Code::Int, 8},
    {"int16", Type::i16, Code::Int, 16},
    {"int32", Type::i32, Code::Int, 32},
    {"int64", Type::i64, Code::Int, 64},
    {"uint8", Type::u8, Code::UInt, 8},
    {"uint16", Type::u16, Code::UInt, 16},
    {"uint32", Type::u32, Code::UInt, 32},
    {"uint64", Type::u64, Code::UInt, 64},
    {"bool", Type::u8, Code::Bool, 8},
    {"complex64", Type::complex_f32, Code::Complex, 64},
    {"complex128", Type::complex_f64, Code::Complex, 128},
});

/// Null for a type that can only be copied.
const DtypeRow* find_dtype(std::string_view name) {
  const auto* const found = std::ranges::find(kDtypes, name, &DtypeRow::name);
  return found == kDtypes.end() ? nullptr : found;
}

Array make_array(nb::object owner, uintptr_t address, size_t size, std::string dtype, size_t itemsize,
                 int device, bool writable) {
  const DtypeRow* const row = find_dtype(dtype);
  return {std::move(owner),
          reinterpret_cast<char*>(address),
          size,
          std::move(dtype),
          row != nullptr ? row->type : Type::other,
          itemsize,
          device,
          writable};
}

/// Gives None if the elements do not lie side by side in C order.
nb::object from_dlpack(const nb::object& capsule) {
  nb::ndarray<nb::c_contig> for_writing;
  nb::ndarray<nb::c_contig, nb::ro> array;
  const bool writable = nb::try_cast(capsule, for_writing, false);
  if (writable) array = nb::ndarray<nb::c_contig, nb::ro>(for_writing);
  if (!writable && !nb::try_cast(capsule, array, false)) return nb::none();

  const auto* const row = std::ranges::find(kDtypes, array.dtype(), &DtypeRow::in_dlpack);
  std::string dtype =
      row != kDtypes.end() ? std::string(row->name) : fmt::format("DLPack type {}", array.dtype().code);
  const bool on_host =
      array.device_type() == nb::device::cpu::value || array.device_type() == nb::device::cuda_host::value;
  // The capsule has handed the memory over to `array`, which must now be kept in its place.
  const nb::capsule owner(new auto(array),
                          [](void* kept) noexcept { delete static_cast<decltype(array)*>(kept); });
  return nb::cast(make_array(owner, reinterpret_cast<uintptr_t>(array.data()), array.size(), std::move(dtype),
                             array.itemsize(), on_host ? kHost : array.device_id(), writable));
}

/// An object with `__dlpack__`, whose consumers keep the array's owner alive.
nb::ndarray<nb::array_api> to_dlpack(const Array& array, const std::vector<size_t>& shape) {
  const DtypeRow* const row = find_dtype(array.dtype);
  if (row == nullptr) refuse(fmt::format("DLPack has no {}.", array.dtype));
  return {array.data,
          shape.size(),
          shape.data(),
          array.owner,
          nullptr,
          row->in_dlpack(),
          array.device == kHost ? nb::device::cpu::value : nb::device::cuda::value,
          std::max(array.device, 0)};
}

}  // namespace

void bind_arrays(nb::module_& module) {
  nb::class_<Array>(module, "Array")
      .def_ro("size", &Array::size)
      .def_ro("dtype", &Array::dtype)
      .def_ro("itemsize", &Array::itemsize)
      .def_ro("device", &Array::device)
      .def_ro("writable", &Array::writable)
      .def_prop_ro("address", [](const Array& array) { return reinterpret_cast<uintptr_t>(array.data); });
  module.def("make_array", make_array);
  module.def("from_dlpack", from_dlpack);
  module.def("to_dlpack", to_dlpack, nb::rv_policy::reference);

  nb::dict itemsizes;
  for (const DtypeRow& row : kDtypes) itemsizes[nb::str(row.name.data(), row.name.size())] = row.bits / 8;
  module.attr("ITEMSIZES") = itemsizes;
}

}  // namespace heddle::python
