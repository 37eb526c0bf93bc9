// The one table of element types.
#pragma once

#include <heddle/abi/call.hpp>

namespace heddle::abi {

struct TypeRow {
  const char* name;      ///< in messages
  const char* spelling;  ///< in C++
  uint32_t bytes;        ///< 0: the caller knows
  bool is_signed_integer = false;
};

/// Static, like the table of collectives.
static HEDDLE_ABI_FUNCTION TypeRow row_of(Type type) {
  // clang-format off
  switch (type) {
    case Type::bytes: return {"bytes",    "void",          1};
    case Type::i8:    return {"int8",     "int8_t",        1, true};
    case Type::u8:    return {"uint8",    "uint8_t",       1};
    case Type::i16:   return {"int16",    "int16_t",       2, true};
    case Type::u16:   return {"uint16",   "uint16_t",      2};
    case Type::i32:   return {"int32",    "int32_t",       4, true};
    case Type::u32:   return {"uint32",   "uint32_t",      4};
    case Type::i64:   return {"int64",    "int64_t",       8, true};
    case Type::u64:   return {"uint64",   "uint64_t",      8};
    case Type::f16:   return {"half",     "__half",        2};
    case Type::bf16:  return {"bfloat16", "__nv_bfloat16", 2};
    case Type::f32:   return {"float",    "float",         4};
    case Type::f64:   return {"double",   "double",        8};
    case Type::e4m3:  return {"fp8_e4m3", "__nv_fp8_e4m3", 1};
    case Type::e5m2:  return {"fp8_e5m2", "__nv_fp8_e5m2", 1};
    case Type::other: return {"custom",   "",              0};
    case Type::complex_f32: return {"complexf", "", 8};
    case Type::complex_f64: return {"complexd", "", 16};
  }
  // clang-format on
  return {"unknown", "", 0};  // a faulty kernel may have written anything into a report
}

}  // namespace heddle::abi
