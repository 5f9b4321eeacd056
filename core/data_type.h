#pragma once

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

#include "loden/core/half.h"

// The one list of element types: enumerator, C++ type, name.
#define LODEN_FOR_EACH_DATA_TYPE(X)  \
  X(kBool, bool, "bool")             \
  X(kInt8, int8_t, "int8")           \
  X(kInt16, int16_t, "int16")        \
  X(kInt32, int32_t, "int32")        \
  X(kInt64, int64_t, "int64")        \
  X(kUInt8, uint8_t, "uint8")        \
  X(kUInt16, uint16_t, "uint16")     \
  X(kUInt32, uint32_t, "uint32")     \
  X(kUInt64, uint64_t, "uint64")     \
  X(kFloat16, Float16, "float16")    \
  X(kBFloat16, BFloat16, "bfloat16") \
  X(kFloat32, float, "float32")      \
  X(kFloat64, double, "float64")

namespace loden {

enum class DataType : uint8_t {
#define LODEN_ENUMERATOR(id, type, name) id,
  LODEN_FOR_EACH_DATA_TYPE(LODEN_ENUMERATOR)
#undef LODEN_ENUMERATOR
};
inline constexpr int kDataTypeCount = static_cast<int>(DataType::kFloat64) + 1;

// Stands for a type in an argument list.
template <typename T>
struct TypeTag {
  using Type = T;
};

namespace internal {
#define LODEN_OVERLOAD(id, type, name) \
  constexpr DataType DataTypeOf(TypeTag<type>) { return DataType::id; }
LODEN_FOR_EACH_DATA_TYPE(LODEN_OVERLOAD)
#undef LODEN_OVERLOAD
}  // namespace internal

template <typename T>
concept Element = requires { internal::DataTypeOf(TypeTag<T>{}); };

template <Element T>
inline constexpr DataType kDataTypeOf = internal::DataTypeOf(TypeTag<T>{});

template <typename T>
concept HalfType = std::same_as<T, Float16> || std::same_as<T, BFloat16>;

// The type that arithmetic on T is done in.
template <typename T>
using ComputeType = std::conditional_t<HalfType<T>, float, T>;

// Returns `visitor(TypeTag<T>{})` for the T that `dtype` stands for. Kernels may call it too.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <typename Visitor>
LODEN_HOST_DEVICE constexpr auto VisitDataType(DataType dtype, const Visitor& visitor) {
  switch (dtype) {
#define LODEN_CASE(id, type, name) \
  case DataType::id:               \
    return visitor(TypeTag<type>{});
    LODEN_FOR_EACH_DATA_TYPE(LODEN_CASE)
#undef LODEN_CASE
  }
  __builtin_unreachable();
}

// Bytes an element.
LODEN_HOST_DEVICE constexpr int64_t SizeOf(DataType dtype) {
  return VisitDataType(dtype,
                       [](auto tag) -> int64_t { return sizeof(typename decltype(tag)::Type); });
}

constexpr bool IsFloatingPoint(DataType dtype) { return dtype >= DataType::kFloat16; }

// As NumPy spells it: "float32".
std::string_view NameOf(DataType dtype);
std::ostream& operator<<(std::ostream& out, DataType dtype);

template <typename... Ts>
struct TypeList {};
using AllTypes = TypeList<bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t,
                          uint64_t, Float16, BFloat16, float, double>;
using FloatTypes = TypeList<Float16, BFloat16, float, double>;
using NumberTypes = TypeList<int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t,
                             uint64_t, Float16, BFloat16, float, double>;

}  // namespace loden
